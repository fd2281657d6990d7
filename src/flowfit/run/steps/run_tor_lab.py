"""Measures a private Tor network, unless its recording is there."""

from flowfit.base.sections import version_of
from flowfit.collectors.tor import lab
from flowfit.run import bundles, layout
from flowfit.run.steps import saved_config
from flowfit.workflow.settings.tor import LabStage


def main() -> None:
    scenario = LabStage.model_validate(saved_config()["tor"]["lab"])
    folder = layout.TOR_RECORDINGS / version_of(scenario)
    if not folder.exists():
        lab.run(scenario, folder, lambda *_: None)
    bundles.save(bundles.of_collected(lab.documents(folder)), layout.manifest("tor.lab"))
