"""The state of a run, from the events that flowfit's logger plugin sends out of Snakemake."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class RunState:
    total_jobs: int = 0
    done_jobs: int = 0
    doing: str = "looking at the inputs"
    #: The rule and the logs of each job that failed.
    failed_jobs: list[tuple[str, list[str]]] = field(default_factory=list)
    #: The class and the message of each of Snakemake's own errors.
    errors: list[tuple[str, str]] = field(default_factory=list)

    def follow(self, lines: Iterable[str]) -> None:
        for line in lines:
            match json.loads(line):
                case {"event": "run_info", "stats": {"total": total}}:
                    self.total_jobs = total
                case {"event": "progress", "done": done, "total": total}:
                    self.done_jobs, self.total_jobs = done, total
                case {"event": "job_info", "rule_name": rule} if rule != "all":
                    self.doing = rule.replace("_", " ")
                case {"event": "job_error", "rule_name": str(rule), "log": logs}:
                    self.failed_jobs.append((rule, logs or []))
                case {"event": "error", "exception": kind, "msg": message}:
                    self.errors.append((kind, message))
