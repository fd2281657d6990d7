# A fast link loses packets at random.
# Root cause: random_loss. To cure it, remove the loss.
duration_s: 60
forward:
  - link: {rate_bps: 81e6, delay_s: 0.0105, queue_packets: 142}
  - loss: {p: 0.0064}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 9e6
