"""Pries et al.: the slowest relay decides, and a longer path is likelier to have a slow one."""

from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.study import Findings, Run, Study


def relays(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import population, remedies, sources

    network = sources.relays(run)
    yield from population.spread(run, network)
    yield from population.lengths(run, network)
    yield from remedies.under_load(run, network)


def private_network(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import measured, sources, windows

    recording = sources.lab_recording(run)
    # What the real network tests needs no untested twin.
    tested = {found.claim for found in real_network(run) if isinstance(found, Claim)}
    for found in (*measured.slowest_relay(recording), *measured.lengths(recording)):
        if not (isinstance(found, Claim) and found.claim in tested):
            yield found
    yield from measured.sharing(sources.lab_recording(run, is_competing=True))
    yield windows.caps()


def real_network(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import field, sources

    downloads = sources.real_downloads(run)
    yield from field.slowest_relay(downloads)
    yield from field.lengths(downloads, sources.relays(run))
    yield from field.round_trips(run.read("relay_rtts"), downloads)


STUDY = Study(
    title="The bottleneck of Tor's paths",
    paper=(
        "Pries, Yu, Graham and Fu, “On Performance Bottleneck of Anonymous Communication Networks”"
    ),
    introduction=(
        "A Tor client sends its traffic through a path of relays, usually three. The paper bounds "
        "a path's throughput by the bandwidth of its slowest relay. It finds that the Tor of 2007 "
        "had so many slow relays that picking them in proportion to their bandwidth helped "
        "little.\n\n"
        "Most of its claims are about the real network, so they are tested only if the inputs have "
        "real data: a consensus, which is Tor's list of relays, timed downloads, or round-trip "
        "times between relays measured with Ting. Without them, the figures show synthetic relays "
        "made to match the paper's numbers, and real tor processes in a private network whose only "
        "limit is the rate set for each relay. Both agree with the paper by design. They "
        "illustrate its model and are no evidence for it, so their claims are untested."
    ),
    experiments=[relays, private_network, real_network],
    reads_inputs=True,
)
