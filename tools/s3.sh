#!/usr/bin/env bash
# Runs a command beside an S3 server of its own: tools/s3.sh flowfit analyze s3://...
#
# The server is SeaweedFS, whose `weed` must be on the PATH. Everything runs in new namespaces,
# where there is only loopback, and nothing outlives the command.
set -euo pipefail
PATH=$PATH:/usr/sbin

if [ "$$" != 1 ]; then
    exec unshare --map-root-user --net --pid --mount-proc --kill-child -- "$0" "$@"
fi
ip link set lo up
state=$(mktemp -d)
export SNAKEMAKE_STORAGE_S3_ENDPOINT_URL=http://127.0.0.1:8333
export SNAKEMAKE_STORAGE_S3_ACCESS_KEY=flowfit
export SNAKEMAKE_STORAGE_S3_SECRET_KEY=$RANDOM$RANDOM$RANDOM
export AWS_EC2_METADATA_DISABLED=true NO_PROXY=127.0.0.1 no_proxy=127.0.0.1

# The key `reader` has the same secret, and may not list. Anyone may use a bucket named `public`.
cat > "$state/users.json" << END
{"identities": [
    {"name": "flowfit", "actions": ["Admin", "Read", "Write", "List"], "credentials": [
        {"accessKey": "flowfit", "secretKey": "$SNAKEMAKE_STORAGE_S3_SECRET_KEY"}]},
    {"name": "reader", "actions": ["Read"], "credentials": [
        {"accessKey": "reader", "secretKey": "$SNAKEMAKE_STORAGE_S3_SECRET_KEY"}]},
    {"name": "anonymous", "actions": ["Read:public", "List:public"]}]}
END
# It makes sockets in /tmp, so its own folder stands there for it. The program may lie in /tmp too.
# Before it makes a second volume, it would wait 15 s for other servers.
WEED_MASTER_VOLUME_GROWTH_COPY_1=1 unshare --mount \
    sh -c 'mount --bind "$0" /tmp && exec /proc/self/fd/3 "$@"' "$state" \
    server -dir=/tmp -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.volumeSizeLimitMB=64 -s3 -s3.config=/tmp/users.json \
    3< "$(command -v weed)" > "$state/log" 2>&1 &
server=$!
trap 'kill -KILL "$server"; wait 2> /dev/null; rm -rf "$state"' EXIT

for _ in $(seq 300); do
    if (: < /dev/tcp/127.0.0.1/8333) 2> /dev/null; then
        "$@"
        exit
    fi
    sleep 0.2
done
cat "$state/log" >&2
echo "the S3 server did not start" >&2
exit 1
