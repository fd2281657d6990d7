# Wi-Fi sends in batches, thins the ACKs, and loses packets at random.
# Root cause: random_loss. To cure it, remove the loss.
duration_s: 60
forward:
  - link: {rate_bps: 39e6, delay_s: 0.0135, queue_packets: 176, variation: {sigma: 0.1}}
  - batch: {interval_s: 0.004}
  - loss: {p: 0.008}
reverse:
  - batch: {interval_s: 0.005, thin_acks: true}
  - link: {delay_s: 0.0135}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 4.3e6
