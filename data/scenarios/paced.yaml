# The sender has set a maximum pacing rate on its socket.
# Root cause: sender_rate. To cure it, remove `max_pacing_rate_bps`.
duration_s: 60
forward:
  - link: {rate_bps: 39e6, delay_s: 0.0205, queue_packets: 266}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 5.4e6
    max_pacing_rate_bps: 7e6
