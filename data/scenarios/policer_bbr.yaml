# BBR meets a policer.
# Root cause: policer. To cure it, remove the policer.
duration_s: 60
forward:
  - link: {rate_bps: 32e6, delay_s: 0.021, queue_packets: 224}
  - policer: {rate_bps: 6e6, burst_bytes: 117000}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 5.3e6
    tcp: bbr
