# CoDel keeps a full link's queue short by dropping packets.
# Root cause: link_full. To cure it, double the link's rate.
duration_s: 60
forward:
  - link: {rate_bps: 18e6, delay_s: 0.008, queue_packets: 240, codel: {}}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 15.3e6
