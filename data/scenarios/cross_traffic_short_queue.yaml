# Seven flows that are not in the captures share a link with a short queue.
# Root cause: cross_traffic. To cure it, remove the second entry of `flows`.
duration_s: 60
forward:
  - link: {rate_bps: 26e6, delay_s: 0.0235, queue_packets: 31}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 4.5e6
    start_s: 2.5
  - {profile: kernel, count: 7, captured: false, start_spread_s: 0.5}
