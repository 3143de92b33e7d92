"""What a foreign file does not say, and so its user must."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from terek.model import Data
from terek_sim import TerekError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportOptions:
    """None leaves it to the file."""

    encoder: str | None = None
    steps: int | None = None
    classes: Sequence[str] | None = None
    dt: float | None = None
    """The time step, in the unit of the file's time constants."""
    reset: str | None = None
    """What a spike does to its neuron: zero, subtract or subtract-snntorch."""
    layer: str | None = None
    """The layer to take as the outputs, in place of the file's."""
    data: Data | None = None
    """Its training part gives column names and ranges, and calibrates a conversion to spikes."""
    data_is_scored: bool = False
    """Whether `data` is really test data, so that learning from it deserves a warning."""

    def learns(self, what: str) -> None:
        """To be called before anything is fitted to `data`."""
        if self.data_is_scored:
            _log.warning(
                "The import takes %s from the very rows that are scored, so the score may be far "
                "off. Give the network's training data with --data.",
                what,
            )

    def refuse(self, reason: str, *names: str) -> None:
        """Turn down options that a format has no use for, so that none is ignored unnoticed."""
        for name in names:
            if getattr(self, name) is not None:
                raise TerekError(f"{reason}, so leave out --{name}.")


class MissingOptionsError(TerekError):
    """A sound file that cannot run until its user says more. `facts` is what it tells anyway."""

    def __init__(self, message: str, facts: Sequence[tuple[str, str]]) -> None:
        super().__init__(message)
        self.needs, self.facts = message, tuple(facts)
