# A web server limits the rate of a download, and writes it in large pieces.
# Root cause: sender_rate. To cure it, remove the flow's `rate_bps`.
duration_s: 60
forward:
  - link: {rate_bps: 43e6, delay_s: 0.0195, queue_packets: 280}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 4e6}
    rate_bps: 6e6
    write_bytes: 32768
