"""A read-out method by name, applied to the spike counts of a model's members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from terek.arrays import Floats, Integers
from terek.member import Member, Populations
from terek.readout.combiners import COMBINERS, VOTING_COMBINERS, gaussian_mean, member_weights
from terek.readout.decoders import CFR, HMFR, Bayes, Decoder, NearestTarget, PopulationVector
from terek.readout.scores import Scores, normalise, winner
from terek_sim import TerekError, look_up

Counts = Sequence[Integers]
"""For each member, its spike counts [samples, trials, outputs, windows]."""

MAX_TRIALS = 100


class DecoderKind(NamedTuple):
    build: Callable[[Populations, int, int], Decoder]
    """From a member's outputs, the number of classes and the number of windows."""
    usual_combiner: str
    is_fitted: bool = False


def _totals(outputs: Populations, windows: int) -> tuple[Floats, Floats]:
    if outputs.totals is None:
        raise TerekError("This decoder learns from training spikes. Compile with --data.")
    return outputs.totals.in_windows(windows)


DECODERS = {
    "hmfr": DecoderKind(lambda out, classes, _: HMFR(out.labels, classes), "am"),
    "hmfr-softmax": DecoderKind(lambda out, n, _: HMFR(out.labels, n, "softmax"), "ngm"),
    "hmfr-sum": DecoderKind(lambda out, classes, _: HMFR(out.labels, classes, "sum"), "ngm"),
    "hmfr-max": DecoderKind(lambda out, classes, _: HMFR(out.labels, classes, "max"), "ngm"),
    "bayes": DecoderKind(lambda out, _, w: Bayes.of_totals(*_totals(out, w)), "ngm", True),
    "pv": DecoderKind(lambda out, _, w: PopulationVector.of_totals(*_totals(out, w)), "am", True),
    "cfr": DecoderKind(lambda out, classes, _: CFR(out.labels, classes), "mv"),
    "target": DecoderKind(
        lambda out, n, _: NearestTarget.of_levels(out.labels, out.high_count, out.low_count, n),
        "poisson",
    ),
}


@dataclass(frozen=True)
class Readout:
    """How members' spikes become one prediction."""

    decoder: str = "hmfr"
    combiner: str = "am"
    windows: int = 1
    """The number of equal time windows that a run is cut into."""
    trials: int = 1
    """Runs of each sample; they differ only with a random encoder."""
    weights: tuple[float, ...] | None = None

    def check(self, members: Sequence[Member]) -> None:
        member_weights(self.weights, len(members))
        if not 1 <= self.trials <= MAX_TRIALS:
            raise TerekError(f"Trials must be from 1 to {MAX_TRIALS}, not {self.trials}.")
        if self.windows not in (possible := window_choices(members)):
            raise TerekError(
                f"A run of {members[0].steps} steps cannot be cut into {self.windows} equal "
                f"windows. Choose from: {', '.join(map(str, possible))}."
            )
        if isinstance(members[0].meaning, Populations):
            look_up("decoder", self.decoder, DECODERS)
            look_up("combiner", self.combiner, COMBINERS)
        elif (self.decoder, self.combiner) != (VALUES.decoder, VALUES.combiner):
            raise TerekError(
                f"A regression model is read with the decoder {VALUES.decoder} and the combiner "
                f"{VALUES.combiner}, not {self.decoder} and {self.combiner}."
            )

    def decoders(self, members: Sequence[Member], classes: int) -> list[Decoder]:
        build = DECODERS[self.decoder].build
        return [build(member.populations, classes, self.windows) for member in members]

    def decode(self, members: Sequence[Member], classes: int, counts: Counts) -> list[Scores]:
        decoders = self.decoders(members, classes)
        return [decoder(own) for decoder, own in zip(decoders, counts, strict=True)]

    def combine(self, scores: Sequence[Scores]) -> tuple[Integers, Floats | None]:
        """Each sample's class, and its class probabilities if the decoder has any."""
        combined = COMBINERS[self.combiner](scores, self.weights)
        if scores[0].rates is not None:
            return winner(combined), None
        if self.combiner in VOTING_COMBINERS:  # a tally of votes is no probability
            opinions = [normalise(member.whole_run) for member in scores]
            return winner(combined), gaussian_mean(opinions, self.weights)
        return winner(combined), normalise(combined)

    def __str__(self) -> str:
        parts = [f"{self.decoder} + {self.combiner}"]
        parts += [f"{self.windows} windows"] if self.windows > 1 else []
        parts += [f"{self.trials} trials"] if self.trials > 1 else []
        parts += ["weights " + " ".join(f"{w:g}" for w in self.weights)] if self.weights else []
        return ", ".join(parts)


VALUES = Readout("rate", "mean")
"""The read-out of regression: each member's counts give a value, and the values are averaged."""


def window_choices(members: Sequence[Member]) -> list[int]:
    common = int(np.gcd.reduce([member.steps for member in members]))
    return [windows for windows in range(1, common + 1) if common % windows == 0]


def member_values(members: Sequence[Member], counts: Counts) -> Floats:
    """Each regression member's own answer: [members, samples]."""
    return np.array(
        [
            member.value_scale.values(own.sum(axis=3).mean(axis=1))
            for member, own in zip(members, counts, strict=True)
        ]
    )


def run_totals(counts: Counts) -> Integers:
    """All members' counts over all trials and windows, side by side: [samples, outputs]."""
    return np.hstack([own.sum(axis=(1, 3)) for own in counts])
