"""Four banks look synapses up, and queue for the one port that adds charge to neurons."""

from typing import Annotated

from terek_sim.device._memory import SYNAPSES
from terek_sim.device._records import Record, Slot, fill, inlined

_BANKS = 4
_BANK_SIZE = SYNAPSES // _BANKS

NO_SYNAPSE = -1


class Bank(Record):
    tail: Slot
    middle: Slot
    head: Slot
    backed_up: bool  # two synapses closed up behind a waiting head
    refusing: bool  # it accepts nothing in this cycle


class Banks(Record):
    banks: Annotated[list[Bank], _BANKS]
    in_flight: int


@inlined
def step(banks: Banks, port_is_free: bool) -> int:
    """Move all synapses on. Return the one that the port serves, or NO_SYNAPSE."""
    served = NO_SYNAPSE
    for number in range(_BANKS):
        bank = banks.banks[number]
        bank.refusing = bank.backed_up
        if not (bank.head.full | bank.middle.full | bank.tail.full):
            continue
        if bank.head.full and port_is_free:
            served = bank.head.address
            bank.head.full = port_is_free = False
            banks.in_flight -= 1
        bank.refusing |= bank.head.full
        bank.backed_up = bank.head.full & bank.middle.full & bank.tail.full
        _close_up(bank.middle, bank.head)
        _close_up(bank.tail, bank.middle)
    return served


@inlined
def _close_up(behind: Slot, ahead: Slot) -> None:
    if not ahead.full:
        ahead.full = behind.full
        ahead.address = behind.address
        behind.full = False


@inlined
def accept(banks: Banks, synapse: int) -> bool:
    """Offer a synapse to its bank, after `step`. Return whether the bank took it."""
    bank = banks.banks[synapse // _BANK_SIZE]
    if bank.refusing:
        return False
    fill(bank.tail, synapse)
    banks.in_flight += 1
    return True


@inlined
def clear(banks: Banks) -> None:
    banks.in_flight = 0
    for number in range(_BANKS):
        bank = banks.banks[number]
        bank.head.full = bank.middle.full = bank.tail.full = False
        bank.backed_up = bank.refusing = False
