"""How a command asks the daemon for its status: over a socket, which costs the flash nothing and cannot be stale."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tercet.errors import TercetError

Status = dict[str, Any]

SOCKET, LAST_STATUS = "status.socket", "status.json"
HEALTHY, DEGRADED, STOPPED = range(3)
_PATIENCE = 10.0


@contextmanager
def _address(folder: Path) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


def listen(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with _address(folder) as address:
        Path(address).unlink(missing_ok=True)
        listener.bind(address)
        os.chmod(address, 0o666)
    listener.listen()
    listener.setblocking(False)
    return listener


def answer(listener: socket.socket, status: Status) -> None:
    """It reads nothing from the client, and never waits for it."""
    with suppress(OSError), listener.accept()[0] as client:
        client.send(json.dumps(status).encode(), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)


def read_status(folder: Path) -> Status:
    """From the daemon, or else as it left it. `folder` is the config's runtime_dir."""
    mode, problem = "stopped", "the daemon is not running"
    try:
        with _address(folder) as address, socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_PATIENCE)
            connection.connect(address)
            with connection.makefile("rb") as stream:
                status: Status = json.load(stream)
            return status
    except PermissionError:
        raise TercetError(f"cannot ask the daemon: no permission for {folder}") from None
    except (TimeoutError, BlockingIOError):
        mode, problem = "blind", "the daemon is running but does not answer"
    except (OSError, ValueError):
        pass
    status = {"events": 0, "lost": 0, "alerts": 0}
    with suppress(OSError, ValueError, TypeError):
        status |= json.loads((folder / LAST_STATUS).read_bytes())
    return status | {"mode": mode, "problems": [problem]}


def exit_code(status: Status) -> int:
    return STOPPED if status["mode"] == "stopped" else DEGRADED if status["problems"] else HEALTHY
