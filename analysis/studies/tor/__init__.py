"""Pries et al.: the slowest relay decides, and a longer path is likelier to have a slow one."""

from flowfit.analysis.studies.framework.study import Findings, Run, Study


def relays(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import population, sources

    network = sources.relays_of_2007(run)
    yield from population.spread(run, network)
    yield from population.lengths(run, network)
    yield from population.remedies(run, network)


def private_network(run: Run) -> Findings:
    from flowfit.analysis.studies.tor import measured, sources, windows

    recording = sources.lab_recording(run)
    yield from measured.slowest_relay(recording)
    yield from measured.lengths(recording)
    yield windows.caps()


STUDY = Study(
    title="The bottleneck of Tor's paths",
    paper=(
        "Pries, Yu, Graham and Fu, “On Performance Bottleneck of Anonymous Communication Networks”"
    ),
    introduction=(
        "The paper bounds a path's throughput by its slowest relay, and finds that the Tor of 2007 "
        "had so many slow relays that picking by bandwidth helped little.\n\n"
        "It gives no list of relays. Unless the inputs have the real ones of September 2007, the "
        "relays here are synthetic, made to match its four figures, which are then not counted as "
        "claims. Its measurements are repeated with real tor processes in a private network on one "
        "machine, where relays have set rates, no other users and almost no delay. Where the paper "
        "puts a claim in words, the tolerance is our reading of them."
    ),
    experiments=[relays, private_network],
    reads_inputs=True,
)
