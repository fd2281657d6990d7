"""A Snakemake logger plugin that sends the `flowfit` command the events of its run.

Each event is a line of JSON, for `flowfit.run.events` to read. Snakemake finds a plugin by the
name of its package, and imports it at every start, so this one imports nothing of flowfit's.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

#: The attributes of each event's record that are sent.
_SENT = {
    LogEvent.RUN_INFO: ["stats"],
    LogEvent.JOB_INFO: ["rule_name"],
    LogEvent.PROGRESS: ["done", "total"],
    LogEvent.JOB_ERROR: ["rule_name", "log"],
    LogEvent.ERROR: ["exception", "msg"],
}


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    pipe: int = field(default=2, metadata={"help": "The file descriptor to write the events to."})


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = needs_rulegraph = False
    # Otherwise Snakemake's own would apply, and `--quiet` would hide the events.
    has_filter = has_formatter = True

    def emit(self, record: LogRecord) -> None:
        assert isinstance(self.settings, LogHandlerSettings)
        if (event := getattr(record, "event", None)) in _SENT:
            values = {name: getattr(record, name, None) for name in _SENT[event]}
            line = json.dumps({"event": event.value, **values}, default=str)
            with suppress(BrokenPipeError):
                os.write(self.settings.pipe, f"{line}\n".encode())
