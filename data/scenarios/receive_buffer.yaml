# The receiver has fixed a small buffer.
# Root cause: receive_buffer. To cure it, remove `receive_window_bytes`.
duration_s: 60
forward:
  - link: {rate_bps: 33e6, delay_s: 0.0345, queue_packets: 380, jitter_s: 0.002}
reverse:
  - batch: {interval_s: 0.003}
  - link: {delay_s: 0.0345}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 4.4e6
    tcp: bbr
    receive_window_bytes: 56000
