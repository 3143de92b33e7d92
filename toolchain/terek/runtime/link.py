"""The serial link to a board, real or virtual."""

import errno
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

import serial

from terek.runtime.conversations import Conversation, WrongReplyError
from terek_sim import Board, TerekError, packets

SILENCE_SECONDS = 2.0
HANDSHAKE_SECONDS = 4.0
"""Longer than the 2.8 s that a board stays in reset after power-up."""

_HANDSHAKE_REPEAT_SECONDS = 0.25
_FIRST_UNUSED_COUNTER = 13
_READ_SECONDS = 0.001

_OPENING_ADVICE = {
    errno.ENOENT: "There is no such port. Plug the board in, or start one with 'terek board'.",
    errno.EACCES: "You may not use it. On Linux, join the group that owns it, usually dialout.",
    errno.EBUSY: "Another program is using it. Close that one first.",
    errno.EAGAIN: "Another program is using it. Close that one first.",
}


class BoardError(TerekError):
    """A board cannot be reached, or cannot be trusted."""


class Link:
    def __init__(self, port: str, board: Board) -> None:
        self.port = port
        self._window = board.buffer_bytes - 1  # E7
        try:
            self._serial = serial.serial_for_url(
                port,
                board.baud,
                timeout=_READ_SECONDS,
                write_timeout=SILENCE_SECONDS,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            advice = _OPENING_ADVICE.get(getattr(error, "errno", 0), f"{error}.")
            raise BoardError(f"Cannot open the port {port}. {advice}") from None

    def close(self) -> None:
        self._serial.close()

    def synchronise(self) -> None:
        """Bring the device to rest, whatever it was doing, and skip all that it had to say.

        The device cannot identify itself, but it echoes the address of any counter that is read.
        Random addresses tell this handshake's reply from every earlier byte.
        """
        deadline = time.monotonic() + HANDSHAKE_SECONDS
        heard = b""
        with self._unplugging_reported():
            while time.monotonic() < deadline:
                unused = range(_FIRST_UNUSED_COUNTER, packets.INPUT)
                nonce = [secrets.choice(unused) for _ in range(4)]
                reads = b"".join(bytes([packets.READ_COUNTER, address]) for address in nonce)
                echo = b"".join(bytes([packets.COUNTER, address, 0]) for address in nonce)
                self._serial.write(packets.FINISH_ANY_PACKET + packets.CLEAR_SAFELY + reads)
                repeat = time.monotonic() + _HANDSHAKE_REPEAT_SECONDS
                while time.monotonic() < repeat:
                    heard = heard[-len(echo) :] + self._read()
                    if heard.endswith(echo):
                        return
        if heard:
            raise BoardError(
                f"{self.port} answers, but not as μCaspian does at {self._serial.baudrate} baud. "
                "Check that it is the right port and that the board holds the μCaspian bitstream."
            )
        raise BoardError(
            f"{self.port} has been silent for {HANDSHAKE_SECONDS:g} s. Check that it is the "
            "right port, and that the board is powered and holds the μCaspian bitstream."
        )

    def converse(self, conversation: Conversation) -> None:
        """Stream a request, with never more unanswered than the device's buffer holds."""
        request, sent, last_heard = conversation.request, 0, time.monotonic()
        with self._unplugging_reported():
            while not conversation.is_over:
                if more := request[sent : conversation.answered + self._window]:
                    self._serial.write(more)
                    sent += len(more)
                if reply := self._read():
                    conversation.receive(reply)
                    last_heard = time.monotonic()
                elif time.monotonic() - last_heard > SILENCE_SECONDS:
                    raise WrongReplyError(f"it stopped answering for {SILENCE_SECONDS:g} s")

    def _read(self) -> bytes:
        return self._serial.read(self._window)

    @contextmanager
    def _unplugging_reported(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BoardError(
                f"Lost the board on {self.port} ({error}). Check its cable, then run this again."
            ) from None
