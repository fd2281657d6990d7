# BBR fills a link in spite of some random loss.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 10e6, delay_s: 0.0235, queue_packets: 78}
  - loss: {p: 0.008}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 8.4e6
    tcp: bbr
