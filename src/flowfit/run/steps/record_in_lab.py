"""Runs a sweep on the kernel. It finds the recordings that there are, and makes the others."""

import json
import signal

from flowfit.analysis import store
from flowfit.base import files
from flowfit.collectors import run_folder
from flowfit.collectors.lab import archive
from flowfit.collectors.simulator import Run
from flowfit.run import bundles, lab, layout
from flowfit.run.steps import saved_config
from flowfit.run.steps._truth import copy_truth, row_of
from flowfit.workflow.schema import Config


def main(key: str) -> None:
    # A lab ends with its caller, which would otherwise wait for the threads that run them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    config, tables = Config.model_validate(saved_config()), layout.LAB / key
    job = lab.jobs(config)[key]
    planned = [
        (parameters, Run(scenario, seed % 2**63))
        for (parameters, scenario), seeds in zip(job.cases, job.seeds, strict=True)
        for seed in seeds
    ]
    wanted, recordings = [run for _, run in planned], layout.LAB_RECORDINGS / key
    folders = archive.obtain_all(
        wanted, recordings, job.keep, config.lab.attempts, config.lab.at_once
    )
    rows = []
    for folder, (parameters, _) in dict(zip(folders, planned, strict=True)).items():
        copy_truth(folder, tables / folder.name, config.packets)
        row = row_of(run_folder.read_truth(folder) or {}, run_folder.captures(folder))
        rows.append(row | {"name": job.name, "parameters": json.dumps(parameters)})
    store.write(store.frame("runs", rows), files.table_file(tables, "runs"))
    captures = [path for folder in sorted(set(folders)) for path in run_folder.captures(folder)]
    bundles.save(bundles.of_collected(captures), layout.manifest(key))
