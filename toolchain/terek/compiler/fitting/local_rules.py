"""Lowering the networks that local learning rules train: Diehl and Cook's, and MC-SEFRON."""

from terek.arrays import Integers
from terek.data import Dataset
from terek.member import Member
from terek_sim import Target


def lower_with_data(
    member: Member,
    rows: Dataset,
    truth: Integers,
    target: Target,
    neurons: int | None,
    synapses: int | None,
    members: int = 1,
) -> Member | None:
    """A member of integer neurons that approximates this one; None for other kinds of network."""
    return None
