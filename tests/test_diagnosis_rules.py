"""The diagnosis never says what cannot be so, whatever the situation and however it is captured."""

import math
import random
import struct

import impossible
import pytest
import situations
from causes import CAUSES
from diagnosis import tables_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from product import ROOT

from flowfit.base import units
from flowfit.collectors.simulator import Run, record


def damaged(pcap, start, end, missed, seed):
    """The frames between two shares of a capture, of which some are missed."""
    frames, at, chance = [], 24, random.Random(seed)
    while at < len(pcap):
        frames.append(pcap[at : (at := at + 16 + struct.unpack_from("<I", pcap, at + 8)[0])])
    kept = frames[int(start * len(frames)) : int(end * len(frames))]
    return pcap[:24] + b"".join(frame for frame in kept if chance.random() >= missed)


@pytest.mark.parametrize("cause", CAUSES)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 10**6),
    end=st.sampled_from(["sender", "receiver"]),
    part=st.sampled_from([(0, 1), (0.25, 1), (0, 0.5), (0.5, 0.52)]),
    missed=st.sampled_from([0, 0, 0.02, 0.3]),
)
def test_nothing_impossible_is_said(tmp_path_factory, cause, seed, end, part, missed):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(situations, "MOST_BYTES", 1e7)
        situation = situations.draw(f"{seed}-{cause}", cause, situations.LAB)
        record(Run(situation.scenario(), situation.seed), folder)
    capture = folder / f"{end}.pcap"
    capture.write_bytes(damaged(capture.read_bytes(), *part, missed, seed))
    assert impossible.found_in(tables_of([capture])) == []


def test_a_queue_that_was_only_delayed_acks_is_not_put_down_to_other_traffic():
    """A lab recording with no other traffic, in which each ACK of a slow reader came 40 ms late."""
    tables = tables_of([ROOT / "tests/captures/delayed-acks-to-a-slow-reader.pcap.xz"])
    assert "cross_traffic" not in tables["time_spent"]["cause"]


@given(st.floats(allow_infinity=False))
@example(math.nan)
def test_any_figure_can_be_put_in_words(value):
    for say in (units.rounded, units.rate, units.duration, units.percent):
        assert (say(value) == units.UNKNOWN) == math.isnan(value)
