"""Synthetic captures of any length, made a block at a time: `python synthetic_traffic.py SHAPE N`.

N is about how many packets go to standard output. With `far` after it, they are those of a second
capture point.
"""

import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Packets = np.ndarray[Any, Any]

MSS, RTT_US, BLOCK = 1000, 20_000, 200_000
MESSAGE, MINUTE_US, IDLE_CONNECTIONS = 100, 60_000_000, 200_000
FIN, SYN, PSH, ACK = 1, 2, 8, 16
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 68, 101)
#: A packet before it is encoded. SACK blocks are one run from `sack` to `sack_end`, and with
#: `scattered` two single segments below it.
FIELDS = (
    "us",
    "client",
    "is_reply",
    "flags",
    "seq",
    "ack",
    "length",
    "sack",
    "sack_end",
    "scattered",
    "is_lost",
)
PACKET = np.dtype([(name, "i8") for name in FIELDS])
RECORD = np.dtype([("pcap", "<u4", 4), ("ip", ">u4", 5), ("tcp", ">u4", 12)])


def encode(packets: Packets) -> bytes:
    records = np.zeros(len(packets), RECORD)
    pcap, ip, tcp = (records[name].T for name in ("pcap", "ip", "tcp"))
    is_reply, client, server = packets["is_reply"] == 1, (10 << 24) + packets["client"], 0xC0000201
    pcap[0], pcap[1] = divmod(packets["us"] + 1_700_000_000 * 10**6, 10**6)
    pcap[2], pcap[3] = 68, 68 + packets["length"]
    ip[0], ip[1], ip[2] = 0x45000044 + packets["length"], 0x4000, 0x3C060000
    ip[3], ip[4] = np.where(is_reply, server, client), np.where(is_reply, client, server)
    tcp[0] = np.where(is_reply, 443 << 16 | 40000, 40000 << 16 | 443)
    # Each client's numbers start elsewhere, by Knuth's multiplicative hash.
    own, peer = ((packets["client"] + 1) * factor for factor in (2654435761, 2246822519))
    tcp[1] = packets["seq"] + np.where(is_reply, peer, own)
    tcp[2] = packets["ack"] + np.where(is_reply, own, peer)
    tcp[3] = 0xC000FFFF | packets["flags"] << 16
    has_sack = np.flatnonzero(packets["sack_end"])
    sacks = packets[has_sack]
    sacks["sack"] += own[has_sack]
    sacks["sack_end"] += own[has_sack]
    tcp[5, has_sack] = np.where(sacks["scattered"], 0x0101051A, 0x0101050A)
    tcp[6, has_sack], tcp[7, has_sack] = sacks["sack"], sacks["sack_end"]
    for word, below in ((8, 2), (9, 1), (10, 4), (11, 3)):
        tcp[word, has_sack] = sacks["scattered"] * (sacks["sack"] - below * MSS)
    # SACK is permitted, and the window scale is 14.
    tcp[5:7, packets["flags"] & SYN != 0] = [[0x01010402], [0x0103030E]]
    return records.tobytes()


def table(*rows: dict[str, int]) -> Packets:
    defaults = {"flags": ACK}
    return np.array([tuple((defaults | r).get(name, 0) for name in FIELDS) for r in rows], PACKET)


def handshake() -> Packets:
    syn = {"flags": SYN, "seq": -1}
    answer = {"flags": SYN | ACK, "seq": -1, "is_reply": 1, "us": RTT_US}
    return table(syn, answer, {"us": RTT_US + 10})


def flights(window: int, rounds: int, lost: int | None) -> Packets:
    """Seen at the sender. The segment `lost` of the first flight is resent in the second."""
    rows: list[dict[str, int]] = []
    for number in range(rounds):
        start, segments = (
            (number + 1) * (RTT_US + 2000),
            range(number * window, (number + 1) * window),
        )
        sent = [lost] * (number == 1 and lost is not None) + list(segments)
        for place, segment in enumerate(s for s in sent if s is not None):
            rows.append({"us": start + 10 * place, "seq": segment * MSS, "length": MSS})
            rows[-1]["is_lost"] = (number, segment) == (0, lost)
            reply = {"us": start + 10 * place + RTT_US, "is_reply": 1}
            if number == 0 and lost is not None and segment > lost:
                sack = {"sack": (lost + 1) * MSS, "sack_end": (segment + 1) * MSS}
                rows.append(reply | sack | {"ack": lost * MSS})
            elif (number, segment) != (0, lost):
                rows.append(reply | {"ack": max(segment + 1, number * window) * MSS})
    return table(*sorted(rows, key=lambda row: row["us"]))


def closed(packets: Packets) -> Packets:
    sent, end = int(packets["ack"].max()), int(packets["us"].max()) + 10
    fin = {"us": end, "flags": FIN | ACK, "seq": sent}
    answer = {"us": end + RTT_US, "flags": FIN | ACK, "ack": sent + 1, "is_reply": 1}
    return np.concatenate([handshake(), packets, table(fin, answer)])


def crowd(each: Packets, count: int, at_once: int) -> Iterator[Packets]:
    """Waves of connections that all do the same, each from an address of its own."""
    wave = np.repeat(each, at_once)
    wave["client"] = np.tile(np.arange(at_once), len(each))
    for _ in range(max(1, count // len(wave))):
        yield from np.array_split(wave, -(-len(wave) // BLOCK))
        wave["client"] += at_once
        wave["us"] += each["us"].max() + 1000


def all_at_once(each: Packets, connections: int) -> Iterator[Packets]:
    """As one wave of `crowd`, which is never all in memory."""
    for packet in each:
        block = np.repeat(packet, connections)
        block["client"] = np.arange(connections)
        yield block


def long_flow(count: int) -> Iterator[Packets]:
    period = flights(100, 10, lost=50)
    repeats = BLOCK // len(period)
    yield handshake()
    for first in range(0, count // len(period), repeats):
        block = np.tile(period, repeats)
        number = np.repeat(np.arange(first, first + repeats), len(period))
        moved = number * 1000 * MSS
        block["us"] += number * 10 * (RTT_US + 2000)
        block["seq"] += moved * (1 - block["is_reply"])
        block["ack"] += moved * block["is_reply"]
        block["sack"] += moved
        block["sack_end"] += moved * (block["sack_end"] > 0)
        yield block


def holes(count: int) -> Iterator[Packets]:
    """Every other segment is missing, and each ACK has three SACK blocks.

    The cumulative ACK trails by 200,000 holes, and one in ten packets fills a hole at random.
    """
    chance = np.random.default_rng(1)
    yield handshake()
    for first in range(0, count // 2, BLOCK):
        number = np.repeat(np.arange(first, first + BLOCK), 2)
        block = np.zeros(len(number), PACKET)
        block["us"], block["flags"] = 2 * RTT_US + 10 * number, ACK
        data, replies, top = block[::2], block[1::2], 2 * number[::2] + 5
        is_filler = chance.random(BLOCK) < 0.1
        back = is_filler * (1 + 2 * chance.integers(0, 8000, BLOCK))
        data["seq"], data["length"] = np.maximum(top - back, 0) * MSS, MSS
        replies["is_reply"], replies["scattered"] = 1, 1
        replies["ack"] = np.maximum(top - 400_001, 0) * MSS
        replies["sack"] = np.maximum(top - back - 2000, 5) * MSS
        replies["sack_end"] = replies["sack"] + MSS
        yield block


def chatty(count: int) -> Iterator[Packets]:
    """One connection with a small request and its answer in every round trip."""
    yield handshake()
    for first in range(0, count, BLOCK):
        number, is_reply = np.divmod(np.arange(first, first + BLOCK), 2)
        block = np.zeros(BLOCK, PACKET)
        block["us"] = (2 + number) * (RTT_US + 1600) + is_reply * (RTT_US + 1000)
        block["is_reply"], block["flags"], block["length"] = is_reply, ACK | PSH, MESSAGE
        block["seq"], block["ack"] = number * MESSAGE, (number + is_reply) * MESSAGE
        yield block


def idle(probes: int) -> Packets:
    """One exchange, and then a keep-alive every minute."""
    message = {"flags": ACK | PSH, "length": MESSAGE}
    rows = [
        message | {"us": 2 * RTT_US},
        message | {"us": 3 * RTT_US, "is_reply": 1, "ack": MESSAGE},
    ]
    rows.append({"us": 3 * RTT_US + 10, "seq": MESSAGE, "ack": MESSAGE})
    for us in range(MINUTE_US, (probes + 1) * MINUTE_US, MINUTE_US):
        rows.append({"us": us, "seq": MESSAGE - 1, "ack": MESSAGE})
        rows.append({"us": us + RTT_US, "is_reply": 1, "seq": MESSAGE, "ack": MESSAGE})
    return np.concatenate([handshake(), table(*rows)])


def far(packets: Packets) -> Packets:
    """A millisecond nearer the server and beyond the losses, by a clock that is an hour ahead."""
    kept = packets[packets["is_lost"] == 0]
    kept["us"] += 3600 * 10**6 + np.where(kept["is_reply"], -1000, 1000)
    ordered: Packets = np.take(kept, kept["us"].argsort(kind="stable"))
    return ordered


SHAPES: dict[str, Callable[[int], Iterator[Packets]]] = {
    "transfers": lambda count: crowd(closed(flights(50, 10, lost=20)), count, 1000),
    "long": long_flow,
    "short": lambda count: crowd(closed(flights(2, 1, None)), count, 1000),
    "medium": lambda count: crowd(closed(flights(25, 4, None)), count, 1000),
    "syns": lambda count: crowd(handshake()[:1], count, 1000),
    "holes": holes,
    "chatty": chatty,
    "idle": lambda count: all_at_once(idle(count // IDLE_CONNECTIONS // 2 - 3), IDLE_CONNECTIONS),
}

if __name__ == "__main__":
    sys.stdout.buffer.write(FILE_HEADER)
    for packets in SHAPES[sys.argv[1]](int(float(sys.argv[2]))):
        sys.stdout.buffer.write(encode(far(packets) if "far" in sys.argv else packets))
