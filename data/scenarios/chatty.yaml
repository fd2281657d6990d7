# A client asks a database for many small values, one at a time.
# Root cause: round_trips. To cure it, halve the delay.
duration_s: 60
forward:
  - link: {rate_bps: 35e6, delay_s: 0.0145, queue_packets: 85}
flows:
  - profile: kernel
    requests: {count: 200, request_bytes: 30, response_bytes: 5}
