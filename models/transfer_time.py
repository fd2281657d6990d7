"""Mitzenmacher and Rajaraman, "Towards More Complete Models of TCP Latency and Throughput".

Reno sends a window each round, and a transfer's time is its number of rounds. The model holds if
the time to send a window is well below the RTT, losses in different rounds are independent, and
the sender has no SACK.

Where the paper is silent: slow start lasts while cwnd is below ssthresh; a packet with no partner
is acknowledged in the next round, and one that is out of order or fills a gap at once; a timeout
doubles up to 64 times its length, until a packet that was sent only once is acknowledged (Karn).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowfit import _engine
from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_positive, require_whole

__all__ = [
    "Distribution",
    "Loss",
    "Reno",
    "Trials",
    "correction_factor",
    "drop_tail_distribution",
    "sample",
]

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

_MOST_SEGMENTS, _MOST_ROUNDS = 10_000_000, 50_000_000
#: About a minute's work.
_MOST_SAMPLED_SEGMENTS = 4e9
#: The dynamic program saves up smaller chances until they come to this.
_QUANTUM = 3e-5
#: It stops at frequencies that move the CDF by less than this.
_NEGLIGIBLE_WAVES = 5e-4
_MOST_WAVES = 2048
_TOO_LARGE = "the dynamic program is too large for these settings; sample instead"


@dataclass(frozen=True)
class Loss:
    """Section 3. In a round, a packet is lost with chance `p`, or `q` if the one before it was."""

    p: float
    q: float
    #: The chance that an ACK is lost, and that one arrives but does not open the window.
    ack_loss: float = 0
    pseudo_ack_loss: float = 0

    def __post_init__(self) -> None:
        require_between(0, 0.5, p=self.p, ack_loss=self.ack_loss)
        require_between(0, 1, q=self.q)
        require_between(0, 1 - self.ack_loss, pseudo_ack_loss=self.pseudo_ack_loss)

    @classmethod
    def bernoulli(cls, p: float) -> Self:
        return cls(p, p)

    @classmethod
    def drop_tail(cls, p: float) -> Self:
        return cls(p, 1)


@dataclass(frozen=True)
class Reno:
    """Both ends' settings, by default those of section 4."""

    delayed_acks: bool = True
    initial_window_segments: int = 1
    initial_ssthresh_segments: int = 42
    max_window_segments: int = 24
    timeout_rounds: int = 4

    def __post_init__(self) -> None:
        require_whole(
            1,
            100_000,
            initial_window_segments=self.initial_window_segments,
            max_window_segments=self.max_window_segments,
        )
        require_whole(2, 1_000_000_000, initial_ssthresh_segments=self.initial_ssthresh_segments)
        require_whole(2, 100_000, timeout_rounds=self.timeout_rounds)


@dataclass(frozen=True)
class Distribution:
    """The chance of each whole number from 0, such as of rounds."""

    probabilities: Floats

    @classmethod
    def of(cls, counts: ArrayLike) -> Self:
        """The distribution of a sample, rounded to whole numbers."""
        whole = np.rint(np.asarray(counts, dtype=float)).ravel()
        if not (whole.size and np.all((whole >= 0) & (whole <= _MOST_ROUNDS))):
            raise ValueError(f"counts must be one or more numbers from 0 to {_MOST_ROUNDS:,}")
        return cls(np.bincount(whole.astype(int)) / whole.size)

    @cached_property
    def mean(self) -> float:
        return float(self.probabilities @ self._values)

    @cached_property
    def sd(self) -> float:
        return math.sqrt(self.probabilities @ (self._values - self.mean) ** 2)

    def cdf(self, values: ArrayLike) -> Floats:
        """The chance of at most each value."""
        below = np.searchsorted(self._values, np.asarray(values), side="right")
        return np.asarray(np.append(0, self.probabilities.cumsum())[below])

    def quantile(self, share: float) -> int:
        require_between(0, 1, share=share)
        return int(np.searchsorted(self.probabilities.cumsum(), np.clip(share - 1e-9, 1e-9, None)))

    def distance(self, other: "Distribution", factor: float = 1) -> float:
        """The Kolmogorov distance from `other`, with our values divided by `factor`."""
        require_positive(factor=factor)
        steps = np.append(self._values / factor, other._values) + 1e-6
        return float(np.abs(self.cdf(steps * factor) - other.cdf(steps)).max())

    def normal(self, times: float = 1) -> "Distribution":
        """Section 7: the normal approximation, for a transfer of `times` as many segments.

        The mean grows with the size and the deviation with its square root. Both transfers should
        have some tens of losses.
        """
        require_between(0, max(1, _MOST_ROUNDS / 10 / (self.mean + self.sd + 1)), times=times)
        mean, sd = self.mean * times, max(self.sd * math.sqrt(times), 1e-9)
        edges = (np.arange(math.ceil(mean + 8 * sd) + 1) + 0.5 - mean) / (sd * math.sqrt(2))
        return Distribution(np.diff([0, *(math.erfc(-edge) / 2 for edge in edges)]))

    @property
    def _values(self) -> Counts:
        return np.arange(len(self.probabilities))


@dataclass(frozen=True)
class Trials:
    """One value for each transfer."""

    rounds: Counts
    timeouts: Counts
    #: With retransmissions.
    sent_segments: Counts
    lost_segments: Counts

    @property
    def distribution(self) -> Distribution:
        return Distribution.of(self.rounds)

    @property
    def loss_rate(self) -> float:
        return float(self.lost_segments.sum() / self.sent_segments.sum())


_SECTION_4 = Reno()


def sample(
    segments: int, loss: Loss, reno: Reno = _SECTION_4, trials: int = 10_000, seed: int = 1
) -> Trials:
    """Run independent transfers. The same seed gives the same ones."""
    require_whole(1, _MOST_SEGMENTS, segments=segments)
    require_whole(1, min(10_000_000, int(_MOST_SAMPLED_SEGMENTS / segments)), trials=trials)
    require_whole(0, 2**64 - 1, seed=seed)
    counts = _engine.Transfer(segments, reno, loss).sample(trials, _MOST_ROUNDS, seed)
    if counts is None:
        raise ValueError(f"a transfer takes over {_MOST_ROUNDS:,} rounds; lower the loss or size")
    return Trials(*np.frombuffer(counts, np.int64).reshape(-1, 4).T)


@elementwise
def correction_factor(
    segments: int, loss: Loss, reno: Reno = _SECTION_4, trials: int = 10_000, seed: int = 1
) -> float:
    """Sections 5 and 6: the mean time over that under Bernoulli loss of data alone, at that p."""
    own, plain = (
        sample(segments, each, reno, trials, seed) for each in (loss, Loss(loss.p, loss.p))
    )
    return float(own.rounds.mean() / plain.rounds.mean())


def drop_tail_distribution(segments: int, p: float, reno: Reno = _SECTION_4) -> Distribution:
    """The distribution of rounds under Drop-Tail loss, with no sampling.

    Dynamic programming over the chain gives the time's Fourier transform, which is inverted. The
    CDF is good to about 0.002. 1,024 segments take about a second, and the work grows with the
    size and steeply with `max_window_segments`.
    """
    require_whole(1, 20_000, segments=segments)
    require_between(0, 0.2, p=p)
    require_whole(
        1, 100, max_window_segments=reno.max_window_segments, timeout_rounds=reno.timeout_rounds
    )
    transfer = _engine.Transfer(segments, reno, Loss.drop_tail(p))

    def transform(frequencies: Floats) -> NDArray[np.complex128]:
        values = transfer.drop_tail_transform(frequencies.tolist(), _QUANTUM)
        if values is None:
            raise ValueError(_TOO_LARGE)
        waves = np.array(values) @ [1, 1j]
        return np.asarray(waves[1:] / waves[0])

    # At so low a frequency, the phase is proportional to the mean.
    mean = float(transform(np.array([1e-12]))[0].imag * 1e12)
    # The transform wraps times around this period, so it must reach past the long back-offs.
    period = 2 * math.ceil(mean * (0.75 + 5 * p) + (16 + 1000 * p) * reno.timeout_rounds)
    waves = np.ones(1, complex)
    while len(waves) <= period // 2:
        if len(waves) > _MOST_WAVES:
            raise ValueError(_TOO_LARGE)
        numbers = np.arange(len(waves), min(2 * len(waves) + 29, len(waves) + 256, period // 2 + 1))
        waves = np.append(waves, transform(2 * np.pi * numbers / period))
        if (abs(waves[numbers]) / (np.pi * numbers))[len(numbers) // 2 :].sum() < _NEGLIGIBLE_WAVES:
            break
    cdf = np.fft.irfft(waves.conj(), period).cumsum()
    return Distribution(np.diff(np.maximum.accumulate(cdf.clip(0, 1)), prepend=0))
