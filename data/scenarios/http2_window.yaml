# An HTTP/2 download keeps to that protocol's default window of 64 KiB.
# Root cause: application_window. To cure it, raise `application_window_bytes`.
duration_s: 60
forward:
  - link: {rate_bps: 31e6, delay_s: 0.0305, queue_packets: 315}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 4e6}
    application_window_bytes: 65535
