"""What a foreign file does not say, and so its user must."""

from collections.abc import Sequence
from dataclasses import dataclass

from terek.model import Data
from terek_sim import TerekError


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
