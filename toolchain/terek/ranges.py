"""The check that every trainer makes of its numeric settings."""

from collections.abc import Mapping

from terek_sim import TerekError

MAX_MEMBERS = 10
"""The most that one training puts on a device. A compiled ensemble may join more."""


def check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise TerekError(f"{name} must be from {least} to {most}, not {value}.")


def check_ranges(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Check each named attribute that is not None."""
    for field, (least, most) in ranges.items():
        if (value := getattr(settings, field)) is not None:
            check_range(field.replace("_", " ").capitalize(), value, least, most)
