"""An image on the cycle-exact device, with no port in between, and what it costs there."""

from collections.abc import Sequence

from terek.arrays import Fires, Inputs
from terek.compile_report import Cost
from terek.image import Execute, Image, Program
from terek.predictions import Predictions
from terek.runtime.conversations import Batch, Conversation, WrongReplyError, loading
from terek_sim import Device


def on_device(image: Image) -> Execute:
    return _Meter(image, "ideal").execute


def measure(image: Image, trials: Sequence[Inputs]) -> tuple[Predictions, Cost]:
    """The device's answers for one batch, and the cost of each. See `Image.answer`."""
    streamed, core = _Meter(image, "uart"), _Meter(image, "ideal")
    predictions = image.answer(trials, streamed.execute)
    image.answer(trials, core.execute)
    samples = len(predictions)
    assert image.target.board is not None
    return predictions, Cost(
        bytes_sent=streamed.bytes_sent / samples,
        bytes_received=streamed.bytes_received / samples,
        core_cycles=core.cycles / samples,
        cycles=streamed.cycles / samples,
        inferences_per_second=image.target.board.clock_hz * samples / streamed.cycles,
    )


class _Meter:
    def __init__(self, image: Image, link: str) -> None:
        self._device = Device(link, image.target)
        self._reloads_each_batch = len(image.programs) > 1
        self.bytes_sent = self.bytes_received = self.cycles = 0

    def execute(self, program: Program, inputs: Inputs) -> Fires:
        self._converse(loading(program.netlist), is_counted=self._reloads_each_batch)
        batch = Batch(program.netlist, program.feed(inputs), program.steps)
        self._converse(batch, is_counted=True)
        if (batch.fires != program.run(inputs)).any():
            raise RuntimeError("the cycle-exact device and the fast engine disagree")
        return batch.fires

    def _converse(self, conversation: Conversation, is_counted: bool) -> None:
        reply = self._device.exchange(conversation.request, paced=True)
        conversation.receive(reply.data)
        if not conversation.is_over:
            raise WrongReplyError("the cycle-exact device stopped short")
        if is_counted:
            self.bytes_sent += len(conversation.request)
            self.bytes_received += len(reply.data)
            self.cycles += reply.duration
