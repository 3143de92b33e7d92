"""What a foreign file does not say, and so its user must."""

from collections.abc import Sequence
from dataclasses import dataclass

from terek.model import Data


@dataclass(frozen=True)
class ImportOptions:
    """None leaves it to the file."""

    encoder: str | None = None
    steps: int | None = None
    classes: Sequence[str] | None = None
    dt: float | None = None
    """The time step, in the unit of the file's time constants."""
    reset: str | None = None
    """What a spike does to its neuron: zero or subtract."""
    data: Data | None = None
    """Its training part gives column names and ranges, and calibrates a conversion to spikes."""
