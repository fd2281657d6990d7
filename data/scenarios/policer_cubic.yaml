# A download by CUBIC meets a policer.
# Root cause: policer. To cure it, remove the policer.
duration_s: 60
forward:
  - link: {rate_bps: 48e6, delay_s: 0.0195, queue_packets: 156}
  - policer: {rate_bps: 4e6, burst_bytes: 269000}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 4e6}
