# An upload fills a slow link that has seconds of queue.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 4e6, delay_s: 0.016, queue_packets: 853}
flows:
  - profile: kernel
    size_bytes: 4.3e6
