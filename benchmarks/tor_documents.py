"""Made-up consensuses with the size and the kinds of line of real ones, hour after hour."""

import base64
import random
from collections.abc import Iterator
from datetime import datetime, timedelta

#: As in March 2026.
RELAYS = 9600
START = datetime(2026, 4, 1)
#: A relay publishes a new descriptor, and gets a new weight, about this often.
_HOURS_OF_A_DESCRIPTOR, _HOURS_OF_A_WEIGHT = 18, 8
_PROTOCOLS = (
    "pr Conflux=1 Cons=1-2 Desc=1-2 DirCache=2 FlowCtrl=1-2 HSDir=2 HSIntro=4-5 HSRend=1-2 "
    "Link=1-5 LinkAuth=1,3 Microdesc=1-2 Padding=2 Relay=1-4"
)
_POLICIES = [
    "reject 25,119,135-139,445,563,1214,4661-4666,6346-6429,6699,6881-6999",
    "accept 20-23,43,53,79-81,88,110,143,194,220,389,443,464-465,531,543-544,554,563,587,636,706",
    "accept 80,443",
    "accept 53,80",
]
_WEIGHTS = (
    "Wbd=0 Wbe=0 Wbg=4100 Wbm=10000 Wdb=10000 Web=10000 Wed=10000 Wee=10000 Weg=10000 Wem=10000 "
    "Wgb=10000 Wgd=0 Wgg=5900 Wgm=5900 Wmb=10000 Wmd=0 Wme=0 Wmg=4100 Wmm=10000"
)


def consensuses(
    hours: int, relays: int = RELAYS, flavour: str = "ns", first_hour: int = 0
) -> Iterator[bytes]:
    rng = random.Random(1)
    identities = sorted(rng.randbytes(20) for _ in range(relays))
    network = [_Relay(number, identity, rng) for number, identity in enumerate(identities)]
    for hour in range(first_hour, first_hour + hours):
        now = START + timedelta(hours=hour)
        entries = "".join(relay.entry(now, flavour, rng) for relay in network)
        microdesc = flavour == "microdesc"
        yield (
            f"@type network-status-{'microdesc-' * microdesc}consensus-3 1.0\n"
            "@flowfit-origin synthetic\n"
            f"network-status-version 3{' microdesc' * microdesc}\n"
            f"vote-status consensus\nconsensus-method 33\nvalid-after {now}\n"
            f"fresh-until {now + timedelta(hours=1)}\nvalid-until {now + timedelta(hours=3)}\n"
            "voting-delay 300 300\n"
            "known-flags BadExit Exit Fast Guard HSDir Running Stable V2Dir Valid\n"
            f"params bwweightscale=10000 cc_alg=2\n{entries}"
            f"directory-footer\nbandwidth-weights {_WEIGHTS}\n"
            f"directory-signature {'0' * 40} {'0' * 40}\n"
            f"-----BEGIN SIGNATURE-----\n{'A' * 64}\n-----END SIGNATURE-----\n"
        ).encode()


class _Relay:
    def __init__(self, number: int, identity: bytes, rng: random.Random) -> None:
        self.name = f"synthetic{number} {_base64(identity)}"
        # From the block that RFC 1112 reserves, with some subnets far fuller than others.
        subnet = int(4000 * rng.random() ** 3)
        self.place = f"{240 + subnet // 256}.{subnet % 256}.{number // 250}.{number % 250} 9001 0"
        self.typical_weight = rng.lognormvariate(8.7, 1.5)
        self.is_unmeasured = rng.random() < 0.03
        is_stable, is_exit = rng.random() < 0.85, rng.random() < 0.28
        flags = {
            "BadExit": is_exit and rng.random() < 0.02,
            "Exit": is_exit,
            "Fast": self.typical_weight >= 300,
            "Guard": is_stable and self.typical_weight >= 3000,
            "HSDir": is_stable and rng.random() < 0.6,
            "Running": True,
            "Stable": is_stable,
            "V2Dir": rng.random() < 0.9,
            "Valid": True,
        }
        self.ipv6 = f"a [3fff:{subnet:x}::{number + 1:x}]:9001\n" if rng.random() < 0.5 else ""
        named = " ".join(flag for flag, is_set in flags.items() if is_set)
        self.about = f"s {named}\nv Tor 0.4.8.{rng.randint(10, 21)}\n{_PROTOCOLS}\n"
        self.policy = rng.choice(_POLICIES) if is_exit else "reject 1-65535"
        self.digest, self.published, self.weight = b"", "", ""

    def entry(self, now: datetime, flavour: str, rng: random.Random) -> str:
        if not self.digest or rng.random() * _HOURS_OF_A_DESCRIPTOR < 1:
            self.digest = rng.randbytes(32)
            self.published = str(now - timedelta(seconds=rng.randrange(3600)))
        if not self.weight or rng.random() * _HOURS_OF_A_WEIGHT < 1:
            weight = int(float(f"{self.typical_weight * rng.uniform(0.9, 1.1):.2g}"))
            self.weight = f"{min(weight, 20)} Unmeasured=1" if self.is_unmeasured else str(weight)
        where = f"{self.published} {self.place}\n{self.ipv6}"
        rest = f"{self.about}w Bandwidth={self.weight}\n"
        if flavour == "microdesc":
            return f"r {self.name} {where}m {_base64(self.digest)}\n{rest}"
        return f"r {self.name} {_base64(self.digest[:20])} {where}{rest}p {self.policy}\n"


def _base64(digest: bytes) -> str:
    return base64.b64encode(digest).decode().rstrip("=")
