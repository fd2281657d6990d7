# Each request is two small writes, and the second waits for a delayed ACK.
# Root cause: nagle. To cure it, set `nagle: false`.
duration_s: 60
forward:
  - link: {rate_bps: 91e6, delay_s: 0.005, queue_packets: 76}
flows:
  - profile: kernel
    requests: {count: 80, request_bytes: 132, request_writes: 2, response_bytes: 300}
    nagle: true
