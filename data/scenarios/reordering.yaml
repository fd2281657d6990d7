# A few packets take a slower way, and the sender has neither SACK nor timestamps.
# Root cause: reordering. To cure it, remove the detour.
duration_s: 60
forward:
  - link: {rate_bps: 23e6, delay_s: 0.0205, queue_packets: 79}
  - detour: {p: 0.018, delay_s: 0.0084}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 1.8e6
    sack: false
    timestamps: false
