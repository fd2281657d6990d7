# A video player pauses between large requests.
# Root cause: client_time. To cure it, remove `client_time_s`.
duration_s: 60
forward:
  - link: {rate_bps: 31e6, delay_s: 0.0115, queue_packets: 119}
flows:
  - profile: kernel
    requests: {count: 7, request_bytes: 500, response_bytes: 636000, client_time_s: 1.3}
