"""The cycle-exact device behind a serial port, for any host that can drive a real board."""

import contextlib
import logging
import os
import select
import socket
import struct
import sys
import threading
import time
from typing import Protocol, Self

from terek_sim.device import Device
from terek_sim.errors import TerekError, look_up
from terek_sim.hazards import Hazard
from terek_sim.target import UCASPIAN, Target

if sys.platform != "win32":
    import fcntl
    import termios
    import tty

_log = logging.getLogger(__name__)

_READ_BYTES = 1 << 16
_MAX_QUEUED_BYTES = 1 << 16  # beyond this the host's write waits, as it does for a real wire
_MAX_UNREAD_REPLY_BYTES = 1 << 20
_POLL_SECONDS = 0.05
_MAX_RESET_SECONDS = 2.8  # a real board's time in reset


class _Transport(Protocol):
    """The board's end of a port. No method blocks."""

    port: str
    unread_reply: bytearray
    """What the OS had no room for yet."""

    def fileno(self) -> int: ...
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> int: ...
    def close(self) -> None: ...


class _Pty:
    def __init__(self) -> None:
        if sys.platform == "win32":
            raise OSError("this system has no pseudo-terminals")
        # Holding the host's end open keeps it raw, and the port alive, between clients.
        self._board_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self._board_end, False)
        # Packet mode tells us when a host discards its input, as pyserial does on opening.
        fcntl.ioctl(self._board_end, termios.TIOCPKT, struct.pack("i", 1))
        self.port = os.ttyname(self._host_end)
        self.unread_reply = bytearray()

    def fileno(self) -> int:
        return self._board_end

    def read(self) -> bytes:
        data = bytearray()
        with contextlib.suppress(BlockingIOError):
            while len(data) < _READ_BYTES and (packet := os.read(self._board_end, _READ_BYTES)):
                if packet[0] & termios.TIOCPKT_FLUSHREAD:
                    self.unread_reply.clear()
                data += packet[1:]
        return bytes(data)

    def write(self, data: bytes) -> int:
        try:
            return os.write(self._board_end, data)
        except BlockingIOError:
            return 0

    def close(self) -> None:
        os.close(self._board_end)
        os.close(self._host_end)


class _Socket:
    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self.unread_reply = bytearray()

    def fileno(self) -> int:
        return (self._client or self._listener).fileno()

    def read(self) -> bytes:
        try:
            if self._client is None:
                self._client, _ = self._listener.accept()
                self._client.setblocking(False)
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if data := self._client.recv(_READ_BYTES):
                return data
        except BlockingIOError:
            return b""
        except ConnectionError:
            pass
        self._hang_up()
        return b""

    def write(self, data: bytes) -> int:
        if self._client is not None:
            try:
                return self._client.send(data)
            except BlockingIOError:
                return 0
            except ConnectionError:
                pass  # `read` hangs up, once it has all that the client sent
        return len(data)

    def close(self) -> None:
        self._hang_up()
        self._listener.close()

    def _hang_up(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None
        self.unread_reply.clear()


def _open_transport(name: str | None) -> _Transport:
    if name is None:
        with contextlib.suppress(TerekError):
            return _open_transport("pty")
        name = "socket"
    kinds: dict[str, type[_Transport]] = {"pty": _Pty, "socket": _Socket}
    try:
        return look_up("transport", name, kinds)()
    except OSError as error:
        other = "socket" if name == "pty" else "pty"
        raise TerekError(
            f"Cannot open a {name} for the virtual board: {error}. Try the transport {other!r}."
        ) from error


def _becomes_ready(readers: list[_Transport], writers: list[_Transport]) -> bool:
    return any(select.select(readers, writers, [], _POLL_SECONDS))


class VirtualBoard:
    """A powered board, served from a background thread until it is closed.

    Open `port` with pyserial's `serial_for_url`. Clients take turns, and the network stays
    loaded between them. `transport` is "pty" or "socket"; the default is a pty if there are any.

    On a hazard the board logs it, drops the rest of the host's burst, comes back freshly powered
    and then adds the hazard to `hazards`.
    """

    def __init__(self, transport: str | None = None, target: str | Target = UCASPIAN) -> None:
        self._device = Device("uart", target)
        self._device.exchange(b"")  # compile now, so that no host times out waiting for numba
        self._transport = _open_transport(transport)
        self.port = self._transport.port
        self.hazards: list[Hazard] = []
        self._losing_replies = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="virtual board", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def serve_forever(self) -> None:
        """Block until the board is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(_POLL_SECONDS)  # Windows cannot interrupt an endless join

    def close(self) -> None:
        """Unplug the board: the host's reads and writes fail from now on."""
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        with contextlib.closing(self._transport) as transport:
            while not self._closing.is_set():
                writers = [transport] if transport.unread_reply else []
                if self._device.idle and not _becomes_ready([transport], writers):
                    continue
                try:
                    self._take_turn()
                except Hazard as hazard:
                    self._reset(hazard)

    def _take_turn(self) -> None:
        device, transport = self._device, self._transport
        if not device.idle:
            self._queue_reply(device.advance())
        # Read before writing. A new client then gets none of the last one's replies, and a host's
        # answer to a reply comes a whole slice later, when the step behind that reply is over.
        if device.unread_bytes < _MAX_QUEUED_BYTES and (data := transport.read()):
            device.send(data)
        if transport.unread_reply:
            written = transport.write(bytes(transport.unread_reply[:_READ_BYTES]))
            del transport.unread_reply[:written]

    def _queue_reply(self, reply: bytes) -> None:
        """The chip has no flow control, so what a host does not read in time is lost."""
        unread = self._transport.unread_reply
        room = _MAX_UNREAD_REPLY_BYTES - len(unread)
        if not unread:
            self._losing_replies = False
        if len(reply) > room and not self._losing_replies:
            self._losing_replies = True
            _log.warning("The host is not reading %s, so replies are being lost.", self.port)
        unread.extend(reply[:room])

    def _reset(self, hazard: Hazard) -> None:
        _log.error("%s The virtual board restarts, without its network.", hazard)
        # An empty device would answer the rest of the burst, and that could pass for a result.
        deadline = time.monotonic() + _MAX_RESET_SECONDS
        while time.monotonic() < deadline and not self._closing.is_set():
            if not _becomes_ready([self._transport], []):
                break
            self._transport.read()
        self.hazards.append(hazard.with_traceback(None))
