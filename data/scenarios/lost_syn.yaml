# The first three SYNs of a short download are lost.
# Root cause: handshake. To cure it, remove the loss.
duration_s: 60
forward:
  - link: {rate_bps: 47e6, delay_s: 0.008, queue_packets: 63}
reverse:
  - loss: {kind: first, count: 3, packets: syns}
  - link: {delay_s: 0.008}
flows:
  - profile: kernel
    requests: {count: 1, response_bytes: 100e3}
