# The default config, with every key. docs/usage.md explains them.

# Captures, Tor's files and folders of them, relative to this file. Empty: the examples.
inputs: []
# Whether files that tcpdump or dumpcap rotated are read as one capture.
rotated: false
# Only the connections with an end among these hosts or subnets and ports, and open in this time.
traffic:
  hosts: []
  ports: []
  since:
  until:
# A CSV or TSV file that labels the captures, to compare groups of them.
samples:
compare:
  columns: []
  crossed: false
  paired_by:
packets: false
anonymize: false

models:
  bulk_min_bytes: 500000
  # Throughput models of your own, each as file.py:function or package:function.
  own: []

tor:
  max_path_length: 6
  exit_port: 443
  circuits_per_relay: [0.1, 1, 5]
  busy_circuits: []
  adversary_share: 0.1
  seed: 1
  consensus_within_h: 48
  test_from:
  sizes_bytes: [51200, 1048576, 5242880]
  rtt_s:
  # Changes to try on the latest consensus, such as `drop: slowest:30%`. See docs/tor.md.
  what_if: []
  # With a first_day, these days are downloaded from CollecTor.
  fetch:
    first_day:
    last_day:
    kinds: [consensuses]
    url: https://collector.torproject.org
    cache: data/tor
    timeout_s: 60
    retries: 5
  # With run, a private Tor network is started and measured. See docs/tor-paths.md.
  lab:
    run: false
    rates_bps:
      [3000000, 4000000, 5000000, 6000000, 8000000, 12000000, 16000000, 24000000, 36000000, 48000000]
    circuits:
    repeats: 2
    path_lengths: [2, 3, 4, 5]
    random_circuits: 6
    size_bytes:
    seed: 1
    delay_s: 0
    loss_rate: 0
    congestion_control: true
    competing: {circuits: 0, rounds: 6, duration_s: 12, path_length: 3, weights: null}

sweeps: {}

# Scenarios on the kernel's own TCP, and live captures. docs/lab.md explains the keys.
lab:
  sweeps: {}
  study: false
  attempts: 2
  at_once: 1

capture: {}

studies:
  run: auto
  scale: quick
  seed: 1

report:
  title: flowfit report
  detailed_flows: 6
  flow_ids: []

figures:
  width: two_columns
  font:
  font_size_pt:
  style:
  origin: figure
