# A short download over a long path ends before slow start does.
# Root cause: slow_start. To cure it, halve the delay.
duration_s: 60
forward:
  - link: {rate_bps: 97e6, delay_s: 0.055, queue_packets: 889}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 300e3}
