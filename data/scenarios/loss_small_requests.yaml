# Small requests and responses are lost, and only timers can repair that.
# Root cause: random_loss. To cure it, remove the loss.
duration_s: 60
forward:
  - link: {rate_bps: 47e6, delay_s: 0.0035, queue_packets: 27}
  - loss: {p: 0.097, packets: all}
reverse:
  - loss: {p: 0.097, packets: all}
  - link: {delay_s: 0.0035}
flows:
  - profile: kernel
    requests: {count: 120, request_bytes: 200, response_bytes: 992}
