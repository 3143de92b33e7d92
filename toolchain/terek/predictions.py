"""The answers of a model, an image or a board."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from terek.arrays import Flags, Floats, Integers
from terek.atomic import replacing
from terek.tasks import Classification, Task
from terek_sim import TerekError

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Predictions:
    """One answer for each sample, in input order."""

    task: Task
    answers: Integers | Floats
    """Class numbers, or values in the data's own units."""
    silent: Flags
    """Where no output of any member fired, so that the answer is only a default."""
    probabilities: Floats | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Predictions"]) -> "Predictions":
        probabilities = [part.probabilities for part in parts if part.probabilities is not None]
        return cls(
            parts[0].task,
            np.asarray(np.concatenate([part.answers for part in parts])),
            np.concatenate([part.silent for part in parts]),
            np.concatenate(probabilities) if probabilities else None,
        )

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def values(self) -> NDArray[Any]:
        """Class names, or values."""
        if isinstance(self.task, Classification):
            return np.array(self.task.classes, object).take(self.answers.astype(int))
        return self.answers

    def to_frame(self) -> pd.DataFrame:
        columns = {"prediction": self.values, "silent": self.silent}
        if self.probabilities is not None and isinstance(self.task, Classification):
            names = (f"p({name})" for name in self.task.classes)
            columns.update(zip(names, self.probabilities.T, strict=True))
        return pd.DataFrame(columns)

    def to_csv(self, header: bool = True) -> str:
        """The same table as text, in which no class name can run as a spreadsheet formula."""
        frame = self.to_frame()
        if isinstance(self.task, Classification):
            inert = {name: _inert(name) for name in self.task.classes}
            frame["prediction"] = frame["prediction"].map(inert)
        return frame.to_csv(index=False, header=header, lineterminator="\n", float_format="%.15g")


def write_csv(batches: Iterable[Predictions], path: str | Path) -> int:
    """Write predictions as they come, and return how many there were.

    If they break off, any earlier file stays, and the finished rows go into PATH.partial.
    """
    rows, partial = 0, Path(f"{path}.partial")
    try:
        with replacing(path, keep_unfinished_as=partial) as file:
            for batch in batches:
                file.write(batch.to_csv(header=not rows).encode())
                rows += len(batch)
    except (TerekError, KeyboardInterrupt):
        if rows and partial.exists():
            _log.warning("The first %d rows were finished, and are in %s.", rows, partial)
        raise
    return rows


def _inert(text: str) -> str:
    is_number = np.isfinite(pd.to_numeric(text, errors="coerce"))
    return (
        f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not is_number else text
    )
