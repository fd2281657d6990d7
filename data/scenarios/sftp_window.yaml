# An SFTP client has only two reads outstanding.
# Root cause: application_window. To cure it, raise `in_flight`.
duration_s: 60
forward:
  - link: {rate_bps: 43e6, delay_s: 0.0335, queue_packets: 480}
flows:
  - profile: kernel
    requests: {count: 245, request_bytes: 60, response_bytes: 32768, in_flight: 2}
