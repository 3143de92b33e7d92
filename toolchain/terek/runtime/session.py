"""An image on a board."""

import logging
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

import numpy as np

from terek.arrays import Fires, Inputs
from terek.image import Image, Program
from terek.model import Data
from terek.predictions import Predictions
from terek.runtime.conversations import Batch, Decision, WrongReplyError, clearing, loading
from terek.runtime.link import BoardError, Link
from terek_sim import TerekError

ATTEMPTS = 3

_log = logging.getLogger(__name__)

T = TypeVar("T")


def flash(image: Image, port: str) -> "Session":
    """Load an image onto the board at `port` and run its self-test. Close the session after use."""
    session = Session(image, port)
    try:
        for program in image.programs:
            session.load(program)
    except BaseException:
        session.close()
        raise
    return session


class Session:
    """Sole use of a board.

    A board cannot say what it holds and its link has no checksum. So a session trusts only a
    network that it loaded itself, and checks each reply against the fast engine.
    """

    def __init__(self, image: Image, port: str) -> None:
        if image.target.board is None:
            raise TerekError(
                f"The image is for {image.target.name}, which has no board. "
                "Leave out --port to use the fast engine, or compile for --target ucaspian."
            )
        self.image = image
        self._link = Link(port, image.target.board)
        self._loaded: Program | None = None
        self._time = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def run(self, data: Data) -> Predictions:
        """The board's answer for every row."""
        return self.image.predict(data, self.execute)

    def run_batches(self, data: Data) -> Iterator[Predictions]:
        return self.image.predict_batches(data, self.execute)

    def load(self, program: Program) -> None:
        self._with_retries(program, lambda: None)

    def execute(self, program: Program, inputs: Inputs) -> Fires:
        """Run independent samples on the board."""
        expected = program.run(inputs)
        return self._with_retries(program, lambda: self._run_batch(program, inputs, expected))

    def start_episode(self) -> None:
        """Forget the state that decisions have built up."""
        self._with_retries(self.image.programs[0], self._clear)

    def decide(self, inputs: Inputs, expected: Fires) -> Fires:
        """Run one decision of a control image from the state that the last one left."""
        program = self.image.programs[0]
        decision = Decision(program.netlist, program.feed(inputs), program.steps, self._time)
        self._loaded = None
        try:
            self._link.converse(decision)
            _compare(decision.fires, expected)
        except WrongReplyError as error:
            raise BoardError(
                f"The board on {self._link.port} failed in mid-episode: {error}. "
                "Check its cable, then run this again."
            ) from None
        self._loaded, self._time = program, self._time + program.steps
        return decision.fires

    def _with_retries(self, program: Program, work: Callable[[], T]) -> T:
        for attempt in range(1, ATTEMPTS + 1):
            # Until the work is done, an interruption must leave the board counted as unknown.
            loaded, self._loaded = self._loaded, None
            try:
                if loaded is None:
                    self._link.synchronise()
                if loaded is not program:
                    self._load(program)
                result = work()
            except WrongReplyError as error:
                fault = error
                if attempt < ATTEMPTS:
                    _log.warning("The board on %s failed: %s. Reloading.", self._link.port, error)
            else:
                self._loaded = program
                return result
        raise BoardError(
            f"The board on {self._link.port} failed {ATTEMPTS} times in a row; the last time, "
            f"{fault}. Check its cable, its power and its bitstream."
        )

    def _load(self, program: Program) -> None:
        self._link.converse(loading(program.netlist))
        self._time = 0
        test = self.image.self_test
        self._run_batch(program, test.inputs, test.fires[self.image.programs.index(program)])

    def _clear(self) -> None:
        self._link.converse(clearing())
        self._time = 0

    def _run_batch(self, program: Program, inputs: Inputs, expected: Fires) -> Fires:
        if self._time:
            self._clear()
        batch = Batch(program.netlist, program.feed(inputs), program.steps)
        self._link.converse(batch)
        return _compare(batch.fires, expected)


def _compare(fires: Fires, expected: Fires) -> Fires:
    if wrong := int(np.any(fires != expected, axis=(1, 2)).sum()):
        raise WrongReplyError(f"its spikes were wrong on {wrong} of {len(fires)} samples")
    return fires
