# ACKs come in batches, so the sender's bursts overflow a short queue.
# Root cause: shallow_buffer. To cure it, raise `queue_packets` to 200.
duration_s: 60
forward:
  - link: {rate_bps: 52e6, delay_s: 0.024, queue_packets: 10}
reverse:
  - batch: {interval_s: 0.008, thin_acks: true}
  - link: {delay_s: 0.024}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 2.1e6
