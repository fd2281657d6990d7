# The server takes long over each request.
# Root cause: server_time. To cure it, remove `server_time_s`.
duration_s: 60
forward:
  - link: {rate_bps: 31e6, delay_s: 0.005, queue_packets: 52}
flows:
  - profile: kernel
    requests: {count: 14, request_bytes: 400, response_bytes: 28000, server_time_s: 0.36}
