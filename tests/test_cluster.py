"""The workflow on a real Slurm and from a real S3 server, each in a namespace of its own."""

import json
import shlex
import subprocess
import sys

import pytest
from first_run import ANALYZE, CAPTURE, CAPTURES
from product import ROOT, query, tables

pytestmark = pytest.mark.usefixtures("user_namespaces")

FLOWFIT = shlex.join([sys.executable, "-m", "flowfit"])
RUN = f"{FLOWFIT} {shlex.join(ANALYZE)}"
UPLOAD = """
import os, pathlib, sys, boto3
setting = lambda name: os.environ[f"SNAKEMAKE_STORAGE_S3_{name}"]
store = boto3.client("s3", endpoint_url=setting("ENDPOINT_URL"), region_name="us-east-1",
    aws_access_key_id=setting("ACCESS_KEY"), aws_secret_access_key=setting("SECRET_KEY"))
store.create_bucket(Bucket="traces")
for path in pathlib.Path(sys.argv[1]).iterdir():
    store.put_object(Bucket="traces", Key=f"in/{path.name}", Body=path.read_bytes())
store.put_object(Bucket="traces", Key="inner.pcap", Body=b"beside the folder")
store.create_bucket(Bucket="public")
store.upload_file(f"{sys.argv[1]}/whole.pcap", "public", "open/whole.pcap")
"""


def beside(server, folder, script, *arguments):
    command = [ROOT / f"tools/{server}.sh", "bash", "-c", script, "bash", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_slurm_gives_the_tables_of_a_local_run(first, tmp_path, program):
    program("sbatch")
    # The plugin first looks after 40 s, to spare a busy cluster.
    profile = (ROOT / "workflow/profiles/slurm/config.yaml").read_text()
    eager = "slurm-status-command: squeue\nslurm-init-seconds-before-status-checks: 1\n"
    (tmp_path / "config.yaml").write_text(f"{profile}{eager}seconds-between-status-checks: 1\n")
    listing = "squeue --noheader --states all --format '%T %m %k'"
    script = f'SNAKEMAKE_PROFILE=$PWD {RUN} --slurm "$1" && {listing}'
    done = beside("slurm", tmp_path, script, first / "in")
    assert "COMPLETED 1500M rule_extract_capture" in done.stdout
    assert "rule_build_database" in done.stdout
    expected = tables(first / "results")
    assert expected["remedies"]
    assert tables(tmp_path / "results") == expected


def test_slurm_jobs_are_cancelled_when_a_run_is_stopped_or_else_by_the_next(tmp_path, program):
    program("sbatch")
    (tmp_path / "a.pcap").write_bytes(CAPTURE)
    # With the partition down, jobs wait for good. With -m, each run is a group of processes.
    script = f"""set -m; scontrol update PartitionName=main State=DOWN
        states() {{ squeue --noheader --states all --sort i --format %T; }}
        for signal in KILL INT HUP; do
            before=$(states | wc -l)
            env --default-signal {RUN} --slurm a.pcap &
            while kill -0 $! && [ $(states | wc -l) = $before ]; do sleep 0.1; done
            kill -$signal -- -$!; wait $!
            echo $(states)
        done"""
    states = beside("slurm", tmp_path, script).stdout
    assert states == "PENDING\nCANCELLED CANCELLED\nCANCELLED CANCELLED CANCELLED\n"


def test_objects_give_the_tables_of_files(first, tmp_path, program):
    program("weed")
    (tmp_path / "upload.py").write_text(UPLOAD)
    (tmp_path / "config.yaml").write_text("{inputs: 's3://traces/in', rotated: true}")
    script = f"""{shlex.quote(sys.executable)} upload.py "$1" &&
        {FLOWFIT} run --config config.yaml flowfit.duckdb && {RUN} s3://traces/in || exit
        {RUN} s3://traces/absent; SNAKEMAKE_STORAGE_S3_SECRET_KEY=wrong {RUN} s3://traces; true"""
    done, results = beside("s3", tmp_path, script, first / "in"), tmp_path / "results"
    assert f"Analysed {CAPTURES} captures" in done.stdout
    assert "Up to date" in done.stdout
    assert "s3://traces/absent: no such object" in done.stderr
    assert "s3://traces: the store answers SignatureDoesNotMatch" in done.stderr
    assert not list(results.glob("intermediate/fetched/*"))
    flows = "select * exclude (flow_id, connection_id, transfer_id) from flows"
    for sql in ("from inputs", flows, "from relays"):
        ours, theirs = (query(each, f"{sql} order by all") for each in (first / "results", results))
        assert json.dumps(theirs) == json.dumps(ours).replace(str(first), "s3://traces")
    # For the report's graphs the objects are fetched again, and all of a rotated capture.
    drawn = """select capture, count(*) n from segments join flows using (flow_id)
        where kind = 'data' and unique_bytes = 40000 group by all order by 1"""
    assert query(results, drawn) == [
        {"capture": f"s3://traces/in/{name}", "n": 41} for name in ("ring.pcap0", "whole.pcap")
    ]


def test_a_named_object_needs_no_listing_and_a_public_one_no_credentials(first, tmp_path, program):
    program("weed")
    (tmp_path / "upload.py").write_text(UPLOAD)
    script = f"""{shlex.quote(sys.executable)} upload.py "$1" || exit
        export SNAKEMAKE_STORAGE_S3_ACCESS_KEY=reader
        {RUN} s3://traces/in/whole.pcap -o named || exit
        {RUN} s3://traces/in/absent.pcap
        unset ${{!AWS_*}} SNAKEMAKE_STORAGE_S3_{{ACCESS,SECRET}}_KEY
        export HOME=$PWD AWS_EC2_METADATA_DISABLED=true
        {RUN} s3://public/open -o public || exit
        {RUN} s3://traces; true"""
    absent, private = beside("s3", tmp_path, script, first / "in").stderr.splitlines()
    for folder, url in (("named", "traces/in"), ("public", "public/open")):
        found = query(
            tmp_path / folder, "select capture, max(unique_bytes) n from flows group by 1"
        )
        assert found == [{"capture": f"s3://{url}/whole.pcap", "n": 40000}]
    assert "absent.pcap: no object of that name can be read, and it cannot be listed" in absent
    assert "no credentials were found" in private
    assert "credentials" not in absent
