# CoDel keeps a full link's queue short by marking packets.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 16e6, delay_s: 0.011, queue_packets: 293, codel: {}}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 13.4e6
    ecn: true
