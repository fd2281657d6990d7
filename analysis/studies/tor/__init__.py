"""Pries et al.: the slowest relay decides, and a longer path is likelier to have a slow one."""

from dataclasses import replace

from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.study import Findings, Run, Study


def relays(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import population, sources

    network = sources.relays(run)
    yield from population.spread(run, network)
    for found in (*population.lengths(run, network), *population.remedies(run, network)):
        if isinstance(found, Claim) and not network.is_of_2007:
            yield replace(found, quantity=f"{found.quantity}, on {network.words}")
        else:
            yield found


def private_network(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import measured, sources, windows

    recording = sources.lab_recording(run)
    yield from measured.slowest_relay(recording)
    yield from measured.lengths(recording)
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
        "The paper bounds a path's throughput by its slowest relay, and finds that the Tor of 2007 "
        "had so many slow relays that picking by bandwidth helped little.\n\n"
        "It gives no list of relays. The relays here are real if the inputs have a consensus. "
        "Otherwise they are synthetic, made to match its four figures, which are then not counted "
        "as claims. Its measurements are repeated with real tor processes in a private network on "
        "one machine, where relays have set rates. They are also repeated on the real network, as "
        "far as the inputs have timed downloads and Ting's round trips; without those there is no "
        "Fig. 8. Where the paper puts a claim in words, the tolerance is our reading of them."
    ),
    experiments=[relays, private_network, real_network],
    reads_inputs=True,
)
