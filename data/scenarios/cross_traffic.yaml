# Five flows that are not in the captures share a link with a deep queue.
# Root cause: cross_traffic. To cure it, remove the second entry of `flows`.
duration_s: 60
forward:
  - link: {rate_bps: 23e6, delay_s: 0.01, queue_packets: 58}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 3.9e6
    start_s: 2.5
  - {profile: kernel, count: 5, captured: false, start_spread_s: 0.5}
