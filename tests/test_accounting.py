"""A connection's outcome, its exchanges and its time by cause, on hand-built dialogues."""

import polars as pl
import pytest
from diagnosis import tables_of
from dialogues import CLIENT, SERVER, Dialogue, examined
from polars.testing import assert_frame_equal
from product import Extracted, call
from traces import ACK, MSS, RST

from flowfit.analysis.diagnosis import plain

anywhere = pytest.mark.parametrize("place", [0, 0.5, 1])


def times_s(tables):
    return dict(tables["time_spent"].select("cause", "duration_s").rows())


def root(tables):
    return tables["time_spent"].row(by_predicate=pl.col("is_root_cause"), named=True)


def asking(place=0, count=10, client_ms=0.01, server_ms=0.01, **keys):
    dialogue = Dialogue(place=place, **keys).open()
    for _ in range(count):
        dialogue.write(CLIENT, 78, client_ms).write(SERVER, 500, server_ms)
    return dialogue


def explained(folder):
    return " ".join(call("explain", folder / "dialogue.pcap").stdout.split())


@anywhere
def test_each_exchange_has_its_sizes_and_the_times_of_both_programs(tmp_path, place):
    examined(tmp_path, asking(place, client_ms=70, server_ms=120).close())
    found = Extracted(tmp_path, (tmp_path / "dialogue.pcap").read_bytes())
    connection, exchanges = found.one("connections"), found.rows("exchanges")
    assert (connection["outcome"], connection["exchanges"]) == ("closed", 10)
    assert connection["handshake_s"] == pytest.approx(0.04, abs=1e-3)
    assert connection["first_byte_s"] == pytest.approx(0.27 - 0.04 * place, abs=1e-3)
    for row in exchanges[:-1]:
        assert (row["request_bytes"], row["response_bytes"]) == (78, 500)
        parts_s = [row[f"{part}_time_s"] for part in ("client", "server")]
        assert parts_s == pytest.approx([0.07, 0.12], abs=1e-3)
    assert exchanges[5]["network_time_s"] == pytest.approx(0.04, abs=1e-3)


@anywhere
@pytest.mark.parametrize(
    ("keys", "cause", "remedy", "time_s", "cured_s"),
    [
        ({"server_ms": 300}, "server_time", "answer_faster", 3, 0.44),
        ({"client_ms": 300}, "client_time", "ask_sooner", 3, 0.44),
        ({}, "round_trips", "halve_rtt", 0.4, 0.22),
    ],
)
def test_a_dialogue_s_time_goes_to_whoever_took_it(
    tmp_path, place, keys, cause, remedy, time_s, cured_s
):
    tables = examined(tmp_path, asking(place, **keys))
    assert (root(tables)["cause"], root(tables)["confidence"]) == (cause, "measured")
    assert times_s(tables)[cause] == pytest.approx(time_s, abs=0.041)
    (first,) = tables["remedies"].filter(rank=1).unique(["remedy", "speedup"]).to_dicts()
    assert first["remedy"] == remedy
    assert first["speedup"] == pytest.approx((0.44 + 3 * bool(keys)) / cured_s, rel=0.1)
    assert "receiver_window" not in tables["limits"]["limited_by"]


@anywhere
@pytest.mark.parametrize(("rtt", "jitter"), [(30, 0.01), (0.6, 1.5)])
def test_a_write_that_follows_a_delayed_ack_was_held_by_nagle(tmp_path, place, rtt, jitter):
    dialogue = Dialogue(rtt, place).open()
    for _ in range(10):
        dialogue.write(CLIENT, 60, acked_after=40).write(CLIENT, 70, 40 + rtt / 2 + jitter)
        dialogue.write(SERVER, 300)
    tables = examined(tmp_path, dialogue)
    assert root(tables)["cause"] == "nagle"
    assert times_s(tables)["nagle"] == pytest.approx(10 * (40 + rtt + jitter) / 1000, rel=0.05)
    assert "Set TCP_NODELAY on the client's socket" in explained(tmp_path)


def test_a_write_that_ignores_the_acks_is_the_program_s_own_pause(tmp_path):
    dialogue = Dialogue(30).open()
    for _ in range(10):
        dialogue.write(CLIENT, 60, acked_after=40).write(CLIENT, 70, 200).write(SERVER, 300)
    assert "nagle" not in times_s(examined(tmp_path, dialogue))


@anywhere
def test_a_pause_of_hours_is_not_charged_to_a_window_that_was_full_before_it(tmp_path, place):
    dialogue = Dialogue(place=place).open().write(CLIENT, 500, window=1000)
    for pause_ms in (20, 20, 20, 7.2e6, 20, 20):
        dialogue.write(CLIENT, 4 * MSS, pause_ms + 0.01, window=1000)
    spent_s = times_s(examined(tmp_path, dialogue))
    assert spent_s["sender_rate"] == pytest.approx(7200, abs=0.1)
    assert 0.1 < spent_s["receive_buffer"] < 0.3


def test_a_receiver_that_stopped_reading_is_told_to_read(tmp_path):
    dialogue = Dialogue().open()
    for window in (1000, 500, 0):
        dialogue.write(CLIENT, 2 * MSS, 20, window=window)
    for wait_ms in (200, 400, 800, 1600, 3200, 6400):
        dialogue.send(CLIENT, wait_ms, seq=6 * MSS - 1).send(SERVER, window=0)
    tables = examined(tmp_path, dialogue)
    assert (tables["connections"]["outcome"].item(), root(tables)["cause"]) == (
        "stalled",
        "slow_reader",
    )
    assert tables["remedies"].select("remedy", "speedup").rows() == [("read_faster", None)]


def test_a_transfer_that_hung_and_was_reset_lasts_until_the_reset(tmp_path):
    dialogue = Dialogue().open().write(CLIENT, 4 * MSS).write(CLIENT, 4 * MSS, 20)
    dialogue.write(CLIENT, 300, 20, acked_after=None)
    for step in range(8):
        dialogue.send(CLIENT, 250 * 2**step - 20, seq=8 * MSS, length=300)
    tables = examined(tmp_path, dialogue.send(CLIENT, 17_230, flags=RST | ACK))
    (connection,) = tables["connections"].to_dicts()
    assert (connection["outcome"], root(tables)["cause"]) == ("reset", "outage")
    assert connection["stalled_s"] == pytest.approx(81, abs=0.05)
    assert connection["duration_s"] == pytest.approx(81.12, abs=0.05)


def test_the_idle_time_before_a_close_does_not_count(tmp_path):
    (connection,) = examined(tmp_path, asking().close(60_000))["connections"].to_dicts()
    assert (connection["outcome"], connection["stalled_s"]) == ("closed", 0)
    assert connection["duration_s"] == pytest.approx(0.44, abs=0.021)


def test_a_lost_syn_is_the_root_cause_of_a_short_connection(tmp_path):
    dialogue = Dialogue().syn()
    dialogue.now += 1000
    tables = examined(tmp_path, dialogue.open().write(CLIENT, 78).write(SERVER, 500))
    assert tables["connections"]["handshake_retries"].item() == 1
    assert (root(tables)["cause"], root(tables)["frames"][0]) == ("handshake", 1)
    assert tables["remedies"].filter(rank=1)["speedup"][0] == pytest.approx(1.08 / 0.08, rel=0.05)


def test_explain_begins_with_what_failed_and_goes_on_with_what_lost_most_time(tmp_path):
    unanswered = [Dialogue().syn().syn(1000).syn(2000) for _ in range(9)]
    refused = Dialogue().syn().send(SERVER, 20, flags=RST | ACK)
    large = Dialogue().open().write(CLIENT, 10 * MSS).write(CLIENT, 20 * MSS, 20)
    tables = examined(tmp_path, *unanswered, refused, large, asking(server_ms=300).close())
    outcomes = dict(tables["connections"].group_by("outcome").len().rows())
    assert outcomes == {"unanswered": 9, "refused": 1, "open": 1, "closed": 1}
    text = explained(tmp_path)
    places = [text.index(words) for words in ("9 never answered", "refused 1 conn", ":40011")]
    assert [*places, text.index(":40010")] == sorted([*places, text.index(":40010")])


def test_captures_with_very_short_names_share_no_ids(tmp_path):
    examined(tmp_path, *(Dialogue().syn() for _ in range(600)))
    ids = tables_of([tmp_path / "dialogue.pcap"] * 110)["connections"]["connection_id"]
    assert ids.n_unique() == 600 * 110


def test_plain_connections_get_what_they_would_get_one_by_one(tmp_path, monkeypatch):
    times = ({}, {"server_ms": 300}, {"client_ms": 150, "server_ms": 20}, {"rtt": 200, "count": 1})
    dialogues = [asking(place, **keys) for place in (0, 1) for keys in times]
    among, counts = plain.among, []

    def none(measured):
        counts.append(len(among(measured)))
        return among(measured).clear()

    at_once = examined(tmp_path, *dialogues)
    monkeypatch.setattr(plain, "among", none)
    one_by_one = examined(tmp_path, *dialogues)
    assert counts == [len(dialogues)]
    for table, columns in (
        ("flows", ["flow_id", "root_cause", "limited_by"]),
        ("time_spent", ["connection_id", "cause", "duration_s", "is_root_cause"]),
        ("remedies", ["flow_id", "rank", "remedy", "speedup"]),
    ):
        pair = [tables[table].select(columns).sort(columns[:2]) for tables in (at_once, one_by_one)]
        if table == "remedies":
            pair[1] = pair[1].filter(rank=1)
        assert_frame_equal(*pair, rel_tol=0.01)
