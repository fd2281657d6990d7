# A firewall strips the window scale option from the SYN.
# Root cause: no_window_scaling. To cure it, remove the firewall.
duration_s: 60
forward:
  - link: {rate_bps: 40e6, delay_s: 0.05, queue_packets: 667}
reverse:
  - firewall: {strip: [window_scale]}
  - link: {delay_s: 0.05}
flows:
  - profile: kernel
    opened_by: receiver
    size_bytes: 3.9e6
