#!/bin/sh
# Saves a small results folder of a release, which the tests open and rerun with every later one.
#
#     tools/save_released_results.sh FLOWFIT COMMIT
#
# FLOWFIT is the command of that release, installed somewhere else.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir in
cp "$root/data/examples/reno-loss-and-reordering.pcapng.xz" in/
cp "$root/data/examples/synthetic-consensus.xz" in/consensus.xz
# With no flow's page, the HTML report carries no plotting library, and stays small.
cat > config.yaml <<END
inputs: in
report: {title: Before & after, detailed_flows: 0}
tor: {circuits_per_relay: [1]}
sweeps:
  slow:
    scenario: {duration_s: 0.3, forward: [{link: {rate_bps: 1000000, delay_s: 0.01}}]}
    vary: {"forward[0].link.rate_bps": [1000000, 2000000]}
    keep: captures
END
"$1" run --config config.yaml
# These say where the release was installed.
rm -r results/.snakemake/log results/intermediate/logs/snakemake.log
find results/.snakemake/metadata -type f -exec sed -i "s|$(dirname "$1")/||g" {} +
mkdir -p "$root/tests/released_results"
tar --owner 0 --group 0 --numeric-owner -cJf "$root/tests/released_results/$2.tar.xz" .
