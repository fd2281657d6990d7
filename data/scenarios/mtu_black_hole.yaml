# Full-sized packets vanish until the sender tries smaller ones.
# Root cause: mtu_black_hole. To cure it, let the ICMP messages through.
duration_s: 60
forward:
  - link: {rate_bps: 30e6, delay_s: 0.0155, queue_packets: 78}
  - mtu: {packet_bytes: 1476, icmp: false}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 600e3}
    mtu_probing: true
