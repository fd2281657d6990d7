# A mobile link has a changing rate, a deep queue and batches.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 11e6, delay_s: 0.0285, queue_packets: 418, variation: {sigma: 0.45}}
  - batch: {interval_s: 0.004}
reverse:
  - batch: {interval_s: 0.008}
  - link: {delay_s: 0.0285}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 9.9e6
    tcp: bbr
