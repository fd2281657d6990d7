# The sender has fixed a small buffer.
# Root cause: send_buffer. To cure it, remove `send_buffer_bytes`.
duration_s: 60
forward:
  - link: {rate_bps: 36e6, delay_s: 0.0225, queue_packets: 270}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 7.5e6
    send_buffer_bytes: 69632
