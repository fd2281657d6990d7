# A download fills a fast link.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 113e6, delay_s: 0.008, queue_packets: 151}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 55e6
