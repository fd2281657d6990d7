# An upload that is not in the captures fills the slow link that the ACKs take.
# Root cause: ack_path. To cure it, remove the second entry of `flows`.
duration_s: 60
forward:
  - link: {rate_bps: 31e6, delay_s: 0.0145, queue_packets: 112}
reverse:
  - link: {rate_bps: 1e6, delay_s: 0.0145, queue_packets: 75}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 3.3e6
    start_s: 2.5
  - {profile: kernel, count: 2, direction: reverse, captured: false, start_spread_s: 0.5}
