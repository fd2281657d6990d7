"""The `tor` section of a config."""

from flowfit.analysis.tor.settings import Paths
from flowfit.collectors.tor.settings import Fetch, Lab


class LabStage(Lab):
    #: The workflow runs the lab, and takes its recording as an input.
    run: bool = False


class Tor(Paths):
    fetch: Fetch = Fetch()
    lab: LabStage = LabStage()

    @property
    def collectors(self) -> list[str]:
        """Those that the workflow is to start."""
        return ["fetch"] * bool(self.fetch.first_day) + ["lab"] * self.lab.run
