"""What a model predicts, and how the right answers are read from data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from terek.arrays import Floats, Integers
from terek.data import Dataset, fold
from terek_sim import TerekError

UNKNOWN_CLASS = -1

# Whole numbers could be classes or amounts; between these counts of distinct ones, Terek asks.
_SURELY_CLASSES = 20
_SURELY_AMOUNTS = 50

_LARGEST_VALUE = 1e100  # squares must not overflow

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classification:
    label: str
    classes: tuple[str, ...]

    def truth(self, data: Dataset) -> Integers:
        """Each row's class number, or UNKNOWN_CLASS for a gap or a name that it never saw."""
        numbers = {fold(name): number for number, name in enumerate(self.classes)}
        rows, names = pd.factorize(data.texts(self.label))
        found = np.array([numbers.get(fold(name), UNKNOWN_CLASS) for name in names], int)
        if (found == UNKNOWN_CLASS).all():
            raise TerekError(
                f"Column {self.label!r} of {data.name} holds {_some(list(names))}, "
                f"but the model's classes are {_some(list(self.classes))}."
            )
        return np.asarray(np.append(found, UNKNOWN_CLASS)[rows])  # a gap has the row code -1

    def scores(self, answers: Integers | Floats, truth: Integers | Floats) -> dict[str, float]:
        """Figures of merit by name. The first is *the* score, and higher is better."""
        return {"accuracy": float(np.mean(answers == truth))}

    def agrees_with(self, other: object) -> bool:
        return (
            isinstance(other, Classification)
            and type(other) is type(self)
            and sorted(map(fold, other.classes)) == sorted(map(fold, self.classes))
        )

    def __str__(self) -> str:
        count = f"{len(self.classes)} class{'es' * (len(self.classes) > 1)}"
        return f"{self.label}: {count} ({_some(list(self.classes))})"


@dataclass(frozen=True)
class Control(Classification):
    """Choosing actions in a Gymnasium environment. The classes are its action numbers."""

    environment: str

    def agrees_with(self, other: object) -> bool:
        return other == self

    def __str__(self) -> str:
        return f"{self.environment}: {len(self.classes)} actions"


@dataclass(frozen=True)
class Regression:
    label: str

    def truth(self, data: Dataset) -> Floats:
        values = data.numbers(self.label)
        largest = np.abs(np.nan_to_num(values)).max(initial=0)
        if largest and not 1 / _LARGEST_VALUE <= largest <= _LARGEST_VALUE:
            raise TerekError(
                f"Column {self.label!r} of {data.name} has values of about {largest:.0e}. Use a "
                f"unit that brings them between {1 / _LARGEST_VALUE:.0e} and {_LARGEST_VALUE:.0e}."
            )
        return values

    def scores(self, answers: Integers | Floats, truth: Integers | Floats) -> dict[str, float]:
        error, spread = float(np.mean((answers - truth) ** 2)), float(np.var(truth))
        return {"r2": 1 - error / spread if spread else float(not error), "rmse": error**0.5}

    def agrees_with(self, other: object) -> bool:
        return isinstance(other, Regression) and fold(other.label) == fold(self.label)

    def __str__(self) -> str:
        return f"{self.label}: a value"


Task = Classification | Regression


def score_of(task: Task, answers: Integers | Floats, truth: Integers | Floats) -> float:
    """Accuracy, or R²."""
    return next(iter(task.scores(answers, truth).values()))


def find_task(data: Dataset, label: str | None = None, kind: str | None = None) -> Task:
    """The task that a label column sets (default: the last). `kind` is classify or regress."""
    label = str(data.table.columns[-1]) if label is None else label_column(data, label)
    kind = kind or _evident_kind(data, label)
    if kind == "regress":
        return Regression(label)
    if kind != "classify":
        raise TerekError(f"The task is classify or regress, not {kind!r}.")
    classes = distinct_names(data, label)
    if len(classes) < 2:
        raise TerekError(
            f"Column {label!r} of {data.name} has fewer than 2 classes. "
            "If it is not the one to predict, name that with --label."
        )
    return Classification(label, classes)


def hold_out(data: Dataset, task: Task, test_size: float | None, seed: int) -> Dataset:
    """A new split, with the classes in proportion; without a `test_size`, the data as it is."""
    if test_size is None:
        return data
    is_stratified = isinstance(task, Classification)
    label = label_column(data, task.label) if is_stratified else None
    return data.holding_out(test_size, seed, stratify_by=label)


def label_column(data: Dataset, label: str) -> str:
    column = data.find(label)
    if column is None:
        raise TerekError(
            f"{data.name} has no label column {label!r}; "
            f"its columns are {_some(list(data.table.columns))}."
        )
    return column


def feature_columns(data: Dataset, task: Task, ignore: Sequence[str] = ()) -> list[str]:
    ignore = [ignore] if isinstance(ignore, str) else ignore
    for name in ignore:
        if data.find(name) is None:
            raise TerekError(f"{data.name} has no column {name!r} to ignore.")
    left_out = {task.label, *map(data.find, ignore)}
    columns = [column for column in data.table.columns if column not in left_out]
    first = data.table[columns[0]].to_numpy() if columns else np.empty(0, object)
    if first.dtype != object and len(first) > _SURELY_CLASSES and (np.diff(first) == 1).all():
        _log.warning("Column %r counts the rows. If it is an id, use --ignore.", columns[0])
    return columns


def labelled_rows(data: Dataset, task: Task) -> Dataset:
    """The rows that have a right answer."""
    label = label_column(data, task.label)
    missing = pd.isna(data.texts(label) if isinstance(task, Classification) else task.truth(data))
    if missing.all():
        raise TerekError(f"Column {task.label!r} of {data.name} is empty.")
    if not missing.any():
        return data
    _log.warning("%d rows of %s have no %s, and are left out.", missing.sum(), data.name, label)
    return data.take(~missing)


def distinct_names(data: Dataset, column: str) -> tuple[str, ...]:
    """A column's distinct texts in a fixed order: numbers by value, then words."""
    spellings: dict[str, str] = {}
    for name in sorted(set(data.texts(column)) - {None}):
        if (other := spellings.setdefault(fold(name), name)) != name:
            raise TerekError(
                f"Column {column!r} of {data.name} holds both {other!r} and {name!r}. Spell them "
                "alike if they are the same; if not, make them differ in more than case or spaces."
            )
    return tuple(spellings[key] for key in sorted(spellings, key=_natural_order))


def _natural_order(name: str) -> tuple[float, str]:
    number = float(pd.to_numeric(name, errors="coerce"))
    return (np.inf if np.isnan(number) else number, name)


def _evident_kind(data: Dataset, label: str) -> str:
    values = data.table[label].dropna().unique()
    if len(values) <= 2 or data.is_text(label):
        return "classify"
    if (np.asarray(values) % 1).any() or len(values) > _SURELY_AMOUNTS:
        return "regress"
    if len(values) <= min(_SURELY_CLASSES, len(data) / 2):
        return "classify"
    raise TerekError(
        f"Column {label!r} of {data.name} holds {len(values)} different whole numbers, which could "
        "be classes or amounts. Say which with --task classify or --task regress."
    )


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
