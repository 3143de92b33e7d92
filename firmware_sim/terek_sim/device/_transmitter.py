"""The output latch, which holds one fire, and the transmitter, which sends every reply."""

from terek_sim import packets
from terek_sim.device import _receiver
from terek_sim.device._clock import Clock
from terek_sim.device._receiver import Receiver
from terek_sim.device._records import Record, Slot, fill, inlined

NO_BYTE = -1


class Latch(Record):
    fire: Slot
    ready_at: int


class Transmitter(Record):
    kind: int  # the opcode of the packet under way, or NOTHING
    loading: bool
    packet: int  # its bytes, as one big-endian number
    bytes_left: int


@inlined
def step_latch(latch: Latch, offer: Slot, now: int) -> None:
    if offer.full and not latch.fire.full and now >= latch.ready_at:
        offer.full = False
        fill(latch.fire, offer.address)


@inlined
def step(
    transmitter: Transmitter,
    latch: Latch,
    clock: Clock,
    receiver: Receiver,
    has_room: bool,
    now: int,
) -> int:
    """Return the byte that leaves in this cycle, or NO_BYTE."""
    if transmitter.loading:
        transmitter.loading = False
        _load(transmitter, latch, clock, receiver)
    elif transmitter.bytes_left == 0:
        _start_next(transmitter, latch, clock, receiver, now)
    elif has_room:
        transmitter.bytes_left -= 1
        return transmitter.packet >> 8 * transmitter.bytes_left & 0xFF
    return NO_BYTE


@inlined
def _start_next(
    transmitter: Transmitter, latch: Latch, clock: Clock, receiver: Receiver, now: int
) -> None:
    # The source of the packet just sent still asks in this cycle, and is passed over.
    just_sent = transmitter.kind
    time_is_due = clock.update_owed and (latch.fire.full or not clock.steps_remain)
    if time_is_due and just_sent != packets.TIME:
        kind = packets.TIME
    elif latch.fire.full and just_sent != packets.FIRE:
        kind = packets.FIRE
    elif receiver.reply != just_sent and now >= receiver.reply_from:
        kind = receiver.reply
    else:
        kind = packets.NOTHING
    transmitter.kind = kind
    transmitter.loading = kind != packets.NOTHING

    if kind == packets.CONFIGURED:  # the one reply that the receiver does not see out
        _receiver.release(receiver, now + 1)
    if just_sent == packets.TIME:
        clock.update_owed = False
    elif just_sent == packets.FIRE:
        latch.fire.full = False
        latch.ready_at = now + 2
    elif just_sent == packets.COUNTER or just_sent == packets.CLEARED:
        _receiver.release(receiver, now + 2)


@inlined
def _load(transmitter: Transmitter, latch: Latch, clock: Clock, receiver: Receiver) -> None:
    if transmitter.kind == packets.TIME:
        operands, length = clock.time & 0xFFFFFFFF, 4
    elif transmitter.kind == packets.FIRE:
        operands, length = latch.fire.address, 1
    elif transmitter.kind == packets.COUNTER:
        operands, length = receiver.operands << 8 | receiver.counter_byte, 2
    else:
        operands, length = 0, 0
    transmitter.packet = transmitter.kind << 8 * length | operands
    transmitter.bytes_left = 1 + length
