# BBR loses a quarter of its packets at random.
# Root cause: random_loss. To cure it, remove the loss.
duration_s: 60
forward:
  - link: {rate_bps: 22e6, delay_s: 0.0235, queue_packets: 172}
  - loss: {p: 0.25}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 4e6
    tcp: bbr
