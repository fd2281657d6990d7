# Five connections between the same two hosts fill a link together.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 23e6, delay_s: 0.0165, queue_packets: 32}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 4e6
    count: 5
    parallel: true
