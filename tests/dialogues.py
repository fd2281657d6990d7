"""Hand-built dialogues between a client and a server, with times known by construction."""

from dataclasses import dataclass, field, replace

from traces import ACK, FIN, MSS, PSH, SYN, Dialect, Packet, pcap

from flowfit.analysis import findings

CLIENT, SERVER = True, False


@dataclass
class Dialogue:
    """Times are in milliseconds. `place` is where it is captured: 0 at the client, 1 at the server.

    `now` is when the last packet arrived.
    """

    rtt: float = 40
    place: float = 0
    now: float = 100
    packets: list = field(default_factory=list)

    def __post_init__(self):
        self.sent = {CLIENT: 0, SERVER: 0}

    def emit(self, end, at, **fields):
        way = self.place if end == CLIENT else 1 - self.place
        numbers = {"seq": self.sent[end], "ack": self.sent[not end], "ip_id": len(self.packets)}
        self.packets.append(replace(Packet(at + way * self.rtt / 2, end, **numbers), **fields))
        return self

    def send(self, end, after=0.01, **fields):
        self.now += after + self.rtt / 2
        return self.emit(end, self.now - self.rtt / 2, **fields)

    def syn(self, after=0):
        self.now += after
        return self.emit(CLIENT, self.now, seq=-1, flags=SYN)

    def open(self):
        self.send(CLIENT, 0, seq=-1, flags=SYN).send(SERVER, seq=-1, flags=SYN | ACK)
        return self.emit(CLIENT, self.now + 0.005)

    def write(self, end, size, after=0.01, acked_after=0.005, window=60000):
        """One flight, which the other end acknowledges unless `acked_after` is None."""
        self.now += after
        for start in range(0, size, MSS):
            length = min(MSS, size - start)
            self.emit(end, self.now, length=length, flags=ACK | PSH * (start + length == size))
            self.sent[end] += length
        self.now += self.rtt / 2
        if acked_after is not None:
            self.emit(not end, self.now + acked_after, window=window)
        return self

    def close(self, after=0.01):
        return self.send(CLIENT, after, flags=FIN | ACK).send(SERVER, flags=FIN | ACK)


def examined(folder, *dialogues):
    """The tables of a capture of them, which is left in `dialogue.pcap`."""
    packets = [
        (packet.time, Dialect(timestamps=False, port=40000 + number).encode(packet))
        for number, dialogue in enumerate(dialogues)
        for packet in dialogue.packets
    ]
    path = folder / "dialogue.pcap"
    path.write_bytes(pcap(sorted(packets, key=lambda packet: packet[0]), 101, 128))
    return findings.examine_capture(path).tables
