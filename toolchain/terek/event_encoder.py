"""From event recordings to charges: each cell of a fixed grid gets its count of events."""

import hashlib
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from terek.arrays import Fingerprints, Inputs, Integers
from terek.codes import MAX_STEPS
from terek.data import Dataset, Events, Recordings, Shape
from terek.data.split import spread
from terek_sim import MAX_INPUT, TerekError

MAX_CELLS = 1 << 28
"""Steps times channels: the bytes of one sample's inputs."""

_RECORDINGS_TO_MEASURE = 32
_MADE_UP_EVENTS_A_STEP = 8


@dataclass(frozen=True)
class EventEncoder:
    """Step n counts the events at n * step_us <= t < (n + 1) * step_us.

    Channels are in the order polarity, y, x. Events after the last step or outside the crop are
    dropped, and a cell with more than 255 events holds 255. Every other event counts once.
    """

    sensor: Shape
    """Polarities, height and width."""
    steps: int
    step_us: int
    crop: tuple[int, int, int, int] | None = None
    """Top, left, height and width, in the sensor's pixels."""
    pool: int = 1
    """Squares of this side share a channel. Those at the far edges may be smaller."""
    merge_polarities: bool = False
    from_first_event: bool = False
    """Whether time is counted from each recording's first event, and not from 0."""

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= MAX_STEPS:
            raise TerekError(f"This encoder needs steps from 1 to {MAX_STEPS}, not {self.steps}.")
        if self.step_us < 1:
            raise TerekError(f"A step must last at least 1 μs, not {self.step_us}.")
        if self.pool < 1:
            raise TerekError(f"The side of a pool must be at least 1 pixel, not {self.pool}.")
        (top, left, height, width), (_, rows, columns) = self._region, self.sensor
        if not (0 <= top < top + height <= rows and 0 <= left < left + width <= columns):
            raise TerekError(
                f"The crop {self.crop} must be the top, left, height and width of a region "
                f"within {rows} rows and {columns} columns."
            )
        if self.steps * self.channels > MAX_CELLS:
            raise TerekError(
                f"{self.steps} steps of {self.channels:,} inputs are more than the limit of "
                f"{MAX_CELLS:,} cells a sample. Crop, pool or use fewer steps."
            )

    @classmethod
    def fit(
        cls,
        data: Dataset,
        steps: int,
        step_us: int | None = None,
        *,
        crop: tuple[int, int, int, int] | None = None,
        pool: int = 1,
        merge_polarities: bool = False,
    ) -> Self:
        """An encoder for this training data. By default, the steps span a typical recording."""
        recordings = _recordings(data)
        measured = recordings.take(spread(len(recordings), _RECORDINGS_TO_MEASURE))
        spans = [(times.min(), times.max()) for times, *_ in measured if len(times)]
        if not spans:
            raise TerekError(f"The recordings of {data.name} hold no events.")
        # A recording that starts later than it lasts was cut from a longer one and kept its clock.
        is_cut = bool(np.median([2 * first - last for first, last in spans]) > 0)
        if step_us is None:
            length = np.median([last - first * is_cut for first, last in spans])
            step_us = int(length // max(steps, 1)) + 1
        return cls(recordings.sensor, steps, step_us, crop, pool, merge_polarities, is_cut)

    @property
    def shape(self) -> Shape:
        """Of one step's inputs."""
        *_, height, width = self._region
        polarities = 1 if self.merge_polarities else self.sensor[0]
        return polarities, math.ceil(height / self.pool), math.ceil(width / self.pool)

    @property
    def channels(self) -> int:
        return math.prod(self.shape)

    def encode(self, data: Dataset, trial: int = 0) -> Inputs:
        recordings = _recordings(data)
        if recordings.sensor != self.sensor:
            raise TerekError(
                f"The sensor of {data.name} has the polarities, height and width "
                f"{recordings.sensor}, but the model takes {self.sensor}."
            )
        inputs = np.zeros((len(recordings), self.steps, self.channels), np.uint8)
        for sample, events in zip(inputs, recordings, strict=True):
            cells, counts = np.unique(self._cells(events), return_counts=True)
            sample.ravel()[cells] = np.minimum(counts, MAX_INPUT)
        return inputs

    def random_inputs(self, samples: int, rng: Generator) -> Inputs:
        inputs = np.zeros((samples, self.steps, self.channels), np.uint8)
        rates = rng.random(samples) * 2 * _MADE_UP_EVENTS_A_STEP / self.channels
        for sample, rate in zip(inputs, rates, strict=True):
            sample[:] = np.minimum(rng.poisson(rate, sample.shape), MAX_INPUT)
        return inputs

    def fingerprints(self, data: Dataset) -> Fingerprints:
        def digest(events: Events) -> bytes:
            cells = np.sort(self._cells(events)).astype("<i8")
            return hashlib.blake2b(cells.tobytes(), digest_size=8).digest()

        return np.frombuffer(b"".join(map(digest, _recordings(data))), "<u8").astype(np.uint64)

    @property
    def _region(self) -> tuple[int, int, int, int]:
        return self.crop or (0, 0, *self.sensor[1:])

    def _cells(self, events: Events) -> Integers:
        """For each event that counts, its place in the flattened [steps, channels]."""
        top, left, height, width = self._region
        time, polarity, y, x = events.time, events.polarity, events.y - top, events.x - left
        if self.from_first_event and len(time):
            time = time - time.min()
        kept = (time < self.steps * self.step_us) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        place = (
            time[kept].astype(np.int64) // self.step_us,
            polarity[kept] * (not self.merge_polarities),
            y[kept] // self.pool,
            x[kept] // self.pool,
        )
        return np.ravel_multi_index(place, (self.steps, *self.shape))


def _recordings(data: Dataset) -> Recordings:
    if data.recordings is None:
        raise TerekError(f"{data.name} holds no event recordings, which this model takes.")
    return data.recordings
