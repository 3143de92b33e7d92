"""From a table's columns to input charges: scale each feature to 0..1, then apply a code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from terek.arrays import Floats
from terek.codes import Code
from terek.data import Dataset, fold
from terek.tasks import distinct_names
from terek_sim import TerekError

MAX_CATEGORIES = 32
_QUANTILES = np.linspace(0, 1, 17)


@dataclass(frozen=True)
class Number:
    """A numeric column, mapped piecewise linearly from `knots` to `levels` and clipped."""

    column: str
    knots: tuple[float, ...]
    levels: tuple[float, ...]
    fill: float
    """What a gap counts as."""

    @classmethod
    def spanning(cls, column: str, low: float, high: float) -> "Number":
        return cls(column, (low, high), (0.0, 1.0), (low + high) / 2)

    def scale(self, numbers: Floats) -> Floats:
        return np.interp(np.where(np.isnan(numbers), self.fill, numbers), self.knots, self.levels)

    def read(self, data: Dataset) -> Floats:
        return self.scale(data.numbers(self.column))


@dataclass(frozen=True)
class Category:
    """1 where a text column holds `value`, else 0."""

    column: str
    value: str

    def read(self, data: Dataset) -> Floats:
        texts = data.texts(self.column)
        spellings = {text for text in set(texts) if text and fold(text) == fold(self.value)}
        return np.fromiter((text in spellings for text in texts), float, len(texts))


Feature = Number | Category


@dataclass(frozen=True)
class Encoder:
    """Members with equal encoders share their inputs."""

    features: tuple[Feature, ...]
    code: Code

    @property
    def channels(self) -> int:
        return self.code.channels(len(self.features))

    def read(self, data: Dataset) -> Floats:
        """The features of every row, in 0..1: [samples, features]."""
        return read_features(self.features, data)

    def scale(self, numbers: Floats, columns: Sequence[str]) -> Floats:
        """The same from a bare array with these columns, for loops that cannot afford a table."""
        numeric = (feature for feature in self.features if isinstance(feature, Number))
        return np.column_stack([f.scale(numbers[:, columns.index(f.column)]) for f in numeric])


def read_features(features: Sequence[Feature], data: Dataset) -> Floats:
    return np.column_stack([feature.read(data) for feature in features])


def fit_features(data: Dataset, columns: Iterable[str]) -> tuple[Feature, ...]:
    """Learn each column's scale from training data. A column that never varies is left out."""
    features: list[Feature] = []
    for column in columns:
        features += _categories(data, column) if data.is_text(column) else _number(data, column)
    if not features:
        raise TerekError(
            f"{data.name} has no feature column that varies, so nothing to learn from."
        )
    return tuple(features)


def _number(data: Dataset, column: str) -> list[Feature]:
    numbers = data.numbers(column)
    present = np.sort(numbers[~np.isnan(numbers)])
    knots = np.unique(np.quantile(present, _QUANTILES)) if present.size else present
    if len(knots) < 2:
        return []
    # Ranks alone would close the gaps between clusters; the range alone would spend the few
    # levels that a run can tell apart on outliers. The mean of both avoids either.
    ranks = np.searchsorted(present, knots, "left") + np.searchsorted(present, knots, "right")
    levels = (_to_unit_range(ranks.astype(float)) + _to_unit_range(knots)) / 2
    return [
        Number(column, tuple(knots.tolist()), tuple(levels.tolist()), float(np.median(present)))
    ]


def _categories(data: Dataset, column: str) -> list[Feature]:
    values = distinct_names(data, column)
    if len(values) > MAX_CATEGORIES:
        raise TerekError(
            f"Column {column!r} of {data.name} holds {len(values)} different texts; a feature may "
            f"have {MAX_CATEGORIES}. If it is a name or an id, leave it out with --ignore."
        )
    return [Category(column, value) for value in values] if len(values) > 1 else []


def _to_unit_range(rising: Floats) -> Floats:
    return np.asarray((rising - rising[0]) / (rising[-1] - rising[0]))
