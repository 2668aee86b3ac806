"""Syslog on the local socket, and as RFC 5424 over UDP (RFC 5426) and TCP (RFC 6587)."""

import errno
import fcntl
import os
import re
import select
import socket
import sys
import termios
import time

from tercet.outputs.base import Message, Output

TIMEOUT = 10.0
_AUTH_FACILITY = 4
_UDP_SPACING = 0.002  # UDP has no flow control, and a receiver's default buffer holds about 90 alerts
_MOST_UNCONFIRMED = 16
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)")


def local_line(message: Message) -> bytes:
    """The only form that journald parses: it has no version, time or host."""
    return f"<{_AUTH_FACILITY * 8 + message.level}>tercet[{os.getpid()}]: {message.text}".encode()


def network_line(message: Message) -> bytes:
    timestamp = message.timestamp if _RFC_3339.fullmatch(message.timestamp) else "-"
    host = re.sub(r"[^!-~]", "_", socket.gethostname()) or "-"
    kind = "alert" if message.alert else "notice"
    priority = _AUTH_FACILITY * 8 + message.level
    return f"<{priority}>1 {timestamp} {host} tercet {os.getpid()} {kind} - {message.text}".encode()


def _connected(family: int, kind: int, address: str | tuple[object, ...]) -> socket.socket:
    connection = socket.socket(family, kind)
    try:
        connection.settimeout(TIMEOUT)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _readable(connection: socket.socket, timeout: float) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(max(timeout, 0) * 1000))


def _unacknowledged(connection: socket.socket) -> bool:
    """Whether the peer's TCP has yet to acknowledge any data. Our FIN counts as one byte."""
    return int.from_bytes(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)), sys.byteorder) > 1


class LocalOutput(Output):
    """A full socket makes the sender wait, so a burst loses nothing."""

    confirms_at_once = True

    def abandon(self) -> None:
        self._socket.close()

    def _connect(self) -> None:
        try:
            self._socket, self._ending = _connected(socket.AF_UNIX, socket.SOCK_DGRAM, self.name), b""
        except OSError as error:
            if error.errno != errno.EPROTOTYPE:
                raise
            # syslog-ng's unix-stream()
            self._socket, self._ending = _connected(socket.AF_UNIX, socket.SOCK_STREAM, self.name), b"\n"

    def _write(self, message: Message) -> None:
        self._socket.sendall(local_line(message) + self._ending)


class UdpOutput(Output):
    def __init__(self, name: str, address: tuple[str, int]) -> None:
        self._address = address
        super().__init__(name)

    def abandon(self) -> None:
        self._socket.close()

    def _connect(self) -> None:
        # UDP cannot tell which address listens, and a collector that has both kinds always takes IPv4.
        found = socket.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)
        family, kind, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._socket = _connected(family, kind, address)

    def _write(self, message: Message) -> None:
        self._socket.send(network_line(message))
        time.sleep(_UDP_SPACING)

    def _finish(self) -> None:
        """The only news that UDP gives is a refusal, which arrives a round trip later."""
        with self._socket:
            if _readable(self._socket, 0.1):
                self._socket.recv(1)


class TcpOutput(Output):
    """Syslog has no receipts, but TCP's close is one.

    We close our side and wait. A collector that has read everything closes its side in turn; one that dies with
    messages unread resets the connection. No connection is left idle for a NAT to forget.
    """

    def __init__(self, name: str, address: tuple[str, int]) -> None:
        self._address = address
        self._closing: list[socket.socket] = []
        super().__init__(name)

    def in_transit(self) -> bool:
        return any(map(_unacknowledged, self._closing))

    def abandon(self) -> None:
        for connection in (self._socket, *self._closing):
            connection.close()
        self._closing.clear()

    def _connect(self) -> None:
        if not self._await_receipt(0) and len(self._closing) >= _MOST_UNCONFIRMED:
            raise OSError("the collector accepts connections but does not read them")
        connection = socket.create_connection(self._address, TIMEOUT)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 120_000)
        self._socket = self._secure(connection)

    def _write(self, message: Message) -> None:
        line = network_line(message)
        self._socket.sendall(b"%d %b" % (len(line), line))

    def _finish(self) -> None:
        self._closing.append(self._socket)
        self._socket.setblocking(False)
        if not self._was_answered(self._socket):
            self._say_goodbye(self._socket)

    def _await_receipt(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        for connection in self._closing[:]:
            while not self._was_answered(connection):
                if not _readable(connection, deadline - time.monotonic()) or time.monotonic() > deadline + 1:
                    break
            else:
                if _unacknowledged(connection):
                    raise OSError("the collector closed the connection early")
                self._closing.remove(connection)
                connection.close()
        return not self._closing

    def _secure(self, connection: socket.socket) -> socket.socket:
        return connection

    def _say_goodbye(self, connection: socket.socket) -> None:
        connection.shutdown(socket.SHUT_WR)

    def _was_answered(self, connection: socket.socket) -> bool:
        try:
            return not connection.recv(4096)
        except BlockingIOError:
            return False
