"""Downloads the config's days from CollecTor."""

import json

from flowfit.base import files
from flowfit.collectors.tor import collector
from flowfit.collectors.tor.settings import Fetch
from flowfit.run import bundles, layout
from flowfit.run.steps import report_progress, saved_config


def main() -> None:
    settings = Fetch.model_validate(saved_config()["tor"]["fetch"])
    fetched = collector.fetch(
        settings, lambda _, done, total: report_progress("fetch", done, total)
    )
    files.write_text(layout.COLLECTOR_GAPS, json.dumps(fetched.gaps))
    bundles.save(bundles.of_collected(fetched.paths), layout.manifest("tor.fetch"))
