# Wi-Fi sends in batches, and thins the ACKs.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 26e6, delay_s: 0.0105, queue_packets: 91, variation: {sigma: 0.1}}
  - batch: {interval_s: 0.004}
reverse:
  - batch: {interval_s: 0.005, thin_acks: true}
  - link: {delay_s: 0.0105}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 19e6
