# The path carries nothing for most of a second, every few seconds.
# Root cause: outage. To cure it, remove the outages.
duration_s: 60
forward:
  - link: {rate_bps: 10e6, delay_s: 0.0285, queue_packets: 48}
  - outage: {start_s: 1.9, length_s: 0.9, every_s: 2.8}
reverse:
  - outage: {start_s: 1.9, length_s: 0.9, every_s: 2.8}
  - link: {delay_s: 0.0285}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 6.7e6
