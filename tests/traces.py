"""Hand-built captures whose truth is known by construction."""

import random
import struct
from dataclasses import dataclass, field, replace

MSS = 1000
SENDER_PORT, RECEIVER_PORT = 40000, 5001
EPOCH_S = 1_700_000_000
FIN, SYN, RST, PSH, ACK, ECE, CWR = 1, 2, 4, 8, 16, 64, 128


def pcap(frames, link_type=1, snaplen=65535, order="<", nanoseconds=False):
    """`frames` are bytes, or milliseconds and bytes."""
    magic, per_ms = (0xA1B23C4D, 10**6) if nanoseconds else (0xA1B2C3D4, 10**3)
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snaplen, link_type)]
    for number, frame in enumerate(frames):
        ms, data = frame if isinstance(frame, tuple) else (number, frame)
        seconds, ticks = divmod(round(ms * per_ms), 1000 * per_ms)
        kept = bytes(data)[:snaplen]
        parts += [struct.pack(f"{order}IIII", EPOCH_S + seconds, ticks, len(kept), len(data)), kept]
    return b"".join(parts)


def block(kind, body, order="<"):
    """Of pcapng."""
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


@dataclass(frozen=True)
class Packet:
    """Numbers count bytes from the first of each stream. Times are in milliseconds."""

    time: float
    from_sender: bool
    seq: int = 0
    ack: int = 0
    length: int = 0
    flags: int = ACK
    window: int = 60000
    sack: tuple = ()
    #: When it left its host, and when the packet that it echoes did.
    sent: float = 0
    echo: float = 0
    ip_id: int = 0
    ttl: int = 60
    ecn: int = 0


@dataclass
class Dialect:
    """What the two hosts put in their headers."""

    timestamps: bool = True
    sack: bool = True
    ip_ids: str = "counting"
    ipv6: bool = False
    isn: int = 1000
    scale: int = 2
    port: int = SENDER_PORT

    def encode(self, packet):
        own, peer = (self.isn, 77) if packet.from_sender else (77, self.isn)
        options = b""
        if packet.flags & SYN:
            options += struct.pack(
                "!BBHBBBB", 2, 4, MSS + 12 * self.timestamps, 1, 3, 3, self.scale
            )
            options += b"\x01\x01\x04\x02" * self.sack
        if self.timestamps:
            options += struct.pack("!4BII", 1, 1, 8, 10, int(packet.sent) + 9, int(packet.echo) + 9)
        if self.sack and packet.sack:
            edges = [(peer + 1 + edge) % 2**32 for block in packet.sack for edge in block]
            options += struct.pack(f"!4B{len(edges)}I", 1, 1, 5, 2 + 4 * len(edges), *edges)
        step = 1 if packet.from_sender else -1
        numbers = ((own + 1 + packet.seq) % 2**32, (peer + 1 + packet.ack) % 2**32)
        shape = (5 + len(options) // 4 << 4, packet.flags, packet.window)
        tcp = struct.pack("!HHIIBBH4x", *(self.port, RECEIVER_PORT)[::step], *numbers, *shape)
        tcp += options + bytes(packet.length)
        if self.ipv6:
            addresses = b"".join(b"\x20\x01\x0d\xb8" + end.to_bytes(12) for end in (1, 2)[::step])
            return (
                struct.pack("!BBxxHBB", 0x60, packet.ecn << 4, len(tcp), 6, packet.ttl)
                + addresses
                + tcp
            )
        scrambled = random.Random(packet.ip_id).randrange(1, 2**16)
        ip_id = {"counting": packet.ip_id % 2**16, "zero": 0, "random": scrambled}[self.ip_ids]
        addresses = b"".join(bytes([192, 0, 2, end]) for end in (1, 2)[::step])
        return (
            struct.pack("!BBHHHBB2x", 0x45, packet.ecn, 20 + len(tcp), ip_id, 0x4000, packet.ttl, 6)
            + addresses
            + tcp
        )

    def capture(self, packets, snaplen=128):
        return pcap([(packet.time, self.encode(packet)) for packet in packets], 101, snaplen)


@dataclass
class Transfer:
    """A sender that follows a script of flights, over a path with no queue.

    Each flight starts one RTT after the last, and the receiver acknowledges every segment.
    `place` is how far along the path the capture is taken, from 0 to 1.
    """

    rtt: float = 40
    place: float = 0
    packets: list = field(default_factory=list)

    def __post_init__(self):
        self.now, self.ids, self.next = 100.0, {True: 100, False: 5000}, 0
        self.received, self.acks, self.recent = set(), [], self.now
        self.emit(True, self.now, seq=-1, flags=SYN)
        self.emit(False, self.now + self.rtt / 2, seq=-1, flags=SYN | ACK)
        self.now += self.rtt
        self.emit(True, self.now + 0.01)
        self.now += 0.02

    def emit(self, from_sender, sent, delay=0, seen=True, **fields):
        """A packet leaves its host. A `delay` holds it up right after the sender."""
        self.ids[from_sender] += 1
        way = self.place if from_sender else 1 - self.place
        passes = sent + way * self.rtt / 2 + (delay if self.place else 0)
        if from_sender:
            echo = max((time for time in self.acks if time + self.rtt / 2 <= sent), default=0)
        else:
            echo = self.recent
            self.acks.append(sent)
        packet = Packet(passes, from_sender, sent=sent, echo=echo, ip_id=self.ids[from_sender])
        if seen:
            self.packets.append(replace(packet, **fields))

    def flight(self, count=0, resend=(), lose=(), late=None, wait=0, **fields):
        """Resend some segments, then send `count` new ones. `late` maps segments to delays."""
        self.now += wait
        arrivals = []
        for index, segment in enumerate([*resend, *range(self.next, self.next + count)]):
            sent, delay = self.now + 0.1 * index, (late or {}).get(segment, 0)
            seen = segment not in lose or not self.place
            self.emit(True, sent, delay, seen, seq=segment * MSS, length=MSS, **fields)
            if segment not in lose:
                arrivals.append((sent + self.rtt / 2 + delay + 0.01, segment, sent))
        for time, segment, sent in sorted(arrivals):
            self._acknowledge(time, segment, sent)
        self.next += count
        self.now += self.rtt + 0.1 * len(arrivals) + 0.02
        return self

    def stream(self, windows, gap):
        """Send one segment for each of `windows`, once the ACKs leave room for it in that window.

        The path passes one segment in `gap`, and queues the others right after the sender.
        """
        arrivals = []
        for index, window in enumerate(windows):
            if index >= window:
                self.now = max(self.now, arrivals[index - window] + self.rtt / 2 + 0.02)
            arrivals.append(max(self.now + self.rtt / 2, arrivals[-1] + gap if arrivals else 0))
            queued = arrivals[-1] - self.now - self.rtt / 2
            self.emit(True, self.now, queued, seq=self.next * MSS, length=MSS)
            self._acknowledge(arrivals[-1] + 0.01, self.next, self.now)
            self.next += 1
        return self

    def _acknowledge(self, time, segment, sent):
        def first_missing(start, step=1):
            while start in self.received:
                start += step
            return start

        blocks = [(segment, segment + 1)] if segment in self.received else []
        if segment <= first_missing(0):
            self.recent = max(self.recent, sent)
        self.received.add(segment)
        if segment > first_missing(0):
            blocks.append((first_missing(segment, -1) + 1, first_missing(segment)))
        sack = tuple((left * MSS, right * MSS) for left, right in blocks)
        self.emit(False, time, ack=first_missing(0) * MSS, sack=sack)

    def in_order(self):
        return sorted(self.packets, key=lambda packet: packet.time)
