# The receiving program reads slowly, so its buffer stays full.
# Root cause: slow_reader. To cure it, remove `read_rate_bps`.
duration_s: 60
forward:
  - link: {rate_bps: 31e6, delay_s: 0.0135, queue_packets: 140}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 5.5e6
    read_rate_bps: 7e6
