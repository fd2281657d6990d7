"""The lab's runs: whether the machine kept up, and the passive cwnd beside the kernel's."""

import json
from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import charts, lab_figures
from flowfit.reports.content import Block, Column, Heading, Paragraph, Table, left_out, numbers
from flowfit.reports.phrases import listed
from flowfit.reports.source import Row, Source

MOST_ROWS = 20
MOST_FIGURES = 4

#: Each lab flow in each of its run's captures. A capture's name says where it was taken, for a
#: flow that goes forward.
_VIEWS = """
    select run_id, flow, flow_id, capture,
        regexp_extract(capture, '(sender|middle|receiver)[^/]*$', 1) as side,
        case when is_reverse and side != 'middle'
            then if(side = 'sender', 'receiver', 'sender') else side end as place
    from (select run_id, unnest(captures) as capture from runs where origin = 'lab')
    join transfers using (run_id) join flows using (capture, src_port)
    where transfers.kind = 'tcp' and coalesce(client_port, src_port) in (src_port, dst_port)
"""
#: A sample that no round covers counts as a miss.
_SCORES = f"""
    with samples as (
        select views.*, time_ns, cwnd_segments as truth
        from ({_VIEWS}) views join tcp_info using (run_id, flow) where is_established
    )
    select run_id, flow, samples.flow_id, place, parse_dirpath(capture) as folder,
        avg(coalesce(time_ns <= end_time_ns
            and abs(cwnd_segments - truth) <= greatest(1, truth / 10), false)::int) as near,
        avg(coalesce(time_ns <= end_time_ns and cwnd_is_lower_bound, false)::int) as hidden
    from samples asof left join rounds
        on samples.flow_id = rounds.flow_id and time_ns >= start_time_ns
    group by all order by folder, flow, place desc
"""


def findings(source: Source) -> Iterator[str]:
    runs = source.row(
        "select count(*) as n, count(spoiled) as spoiled from runs where origin = 'lab'"
    )
    if runs["spoiled"]:
        yield (
            f"A busy machine spoiled {runs['spoiled']:,} of {units.count(runs['n'], 'lab run')}."
            " Spoiled runs may not show what their scenarios describe."
        )


def blocks(source: Source) -> Iterator[Block]:
    runs = source.rows(
        """from runs join (select run_id, sum(goodput_bps) as goodput_bps, count(*) as flows
        from transfers group by all) using (run_id) where origin = 'lab'
        order by spoiled is null, name, parameters, seed, captures"""
    )
    if not runs:
        return
    yield Heading("The kernel lab")
    kernels = listed(sorted({run["kernel"] or "a kernel that was not recorded" for run in runs}))
    yield Paragraph(
        f"These scenarios ran on real TCP, in {kernels}. Lateness is how far behind schedule the"
        " lab's network emulator delivered a packet."
    )
    yield Table(
        "The lab's runs, with any spoiled ones first." + left_out(MOST_ROWS, len(runs), "runs"),
        [Column("Run"), *numbers("Flows", "Goodput", "Lateness, 99%", "Worst")],
        [
            (
                _name(source, run) + (f"\nSpoiled: {run['spoiled']}." if run["spoiled"] else ""),
                f"{run['flows']:,}",
                units.rate(run["goodput_bps"]),
                units.duration(run["lateness_p99_s"]),
                units.duration(run["lateness_max_s"]),
            )
            for run in runs[:MOST_ROWS]
        ],
    )
    if scores := source.rows(_SCORES):
        yield from _windows(source, scores, {run["run_id"]: _name(source, run) for run in runs})


def _name(source: Source, run: Row) -> str:
    if run["name"]:
        values = (f"{key} = {value}" for key, value in json.loads(run["parameters"]).items())
        return ", ".join([run["name"], *values, f"seed {run['seed']}"])
    folder = source.name_of(run["captures"][0]).rpartition("/")[0] if run["captures"] else ""
    return folder or f"run {run['run_id']}"


def _windows(source: Source, scores: list[Row], names: dict[int, str]) -> Iterator[Block]:
    flows: dict[tuple[int, int], dict[str, Row]] = {}
    for score in scores:
        flows.setdefault((score["run_id"], score["flow"]), {})[score["place"]] = score
    places = [place for place in lab_figures.PLACES if any(place in f for f in flows.values())]
    yield Heading("The passive estimate of cwnd beside the kernel's", level=2)
    yield Table(
        "The share of the time in which the estimate from each capture is within 10%, or one "
        "segment, of the kernel's snd_cwnd. Where the sender does not fill its window, as with BBR "
        "or a slow application, a capture can only give a lower bound."
        + left_out(MOST_ROWS, len(flows), "tcp_info"),
        [Column("Flow"), *numbers(*(f"At the {place}" for place in places))],
        [
            (f"{names[run_id]}, flow {flow}", *(_cell(views.get(place)) for place in places))
            for (run_id, flow), views in list(flows.items())[:MOST_ROWS]
        ],
    )
    shown = list(flows.items())[: min(MOST_FIGURES, source.config["report"]["detailed_flows"])]
    for (run_id, flow), views in shown:
        kernel = source.frame(
            "from cwnd where run_id = ? and flow = ? order by time_ns", run_id, flow
        )
        rounds = {
            place: source.frame(
                "from rounds where flow_id = ? order by start_time_ns", view["flow_id"]
            )
            for place in places
            if (view := views.get(place))
        }
        if len(kernel):
            name = f"lab-cwnd-{run_id}-{flow}"
            chart = lab_figures.estimate_beside_kernel(kernel, rounds)
            caption = (
                f"The estimate of cwnd beside the kernel's: {names[run_id]}, flow {flow}"
                " (lab recording)."
            )
            yield charts.figure(name, chart, caption)


def _cell(score: Row | None) -> str:
    if score is None:
        return "no capture"
    bound = f"\na lower bound for {score['hidden']:.0%}" if score["hidden"] >= 0.25 else ""
    return f"{score['near']:.0%}{bound}"
