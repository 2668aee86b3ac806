"""One JSON object a line, in a file that logrotate may rename or truncate at any time."""

import os
import stat
from contextlib import suppress

from tercet.alerts.ecs import MAX_BYTES
from tercet.outputs.base import Message, Output

_RECORD_START = b'{"@timestamp":'


class FileOutput(Output):
    confirms_at_once = True
    _descriptor = -1

    def abandon(self) -> None:
        if self._descriptor >= 0:
            descriptor, self._descriptor = self._descriptor, -1
            os.close(descriptor)

    def _connect(self) -> None:
        os.makedirs(os.path.dirname(self.name) or ".", 0o750, exist_ok=True)
        # Not blocking makes a FIFO without a reader an error rather than a hang.
        self._descriptor = os.open(self.name, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o640)
        os.set_blocking(self._descriptor, True)
        self._opened = os.fstat(self._descriptor)
        self._torn = self._mend()

    def _write(self, message: Message) -> None:
        if self._was_rotated():
            self._finish()
            self._connect()
        line = b"\n" * self._torn + message.text.encode() + b"\n"
        written = os.write(self._descriptor, line)
        try:
            while written < len(line):
                written += os.write(self._descriptor, line[written:])
        except OSError:
            with suppress(OSError):  # the disk filled: take back the half line
                os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - written)
            raise
        self._torn = False

    def _finish(self) -> None:
        if stat.S_ISREG(self._opened.st_mode):
            os.fdatasync(self._descriptor)
        self.abandon()

    def _was_rotated(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self.name), self._opened)
        except FileNotFoundError:
            return True

    def _mend(self) -> bool:
        """A kill or a power cut can leave half a line. Returns whether the file still ends in one.

        Half a record is taken back, since the spool still has the whole. Anything else is not ours to remove.
        """
        if not self._opened.st_size or not os.access(self.name, os.R_OK):
            return False
        with open(self.name, "rb") as file:
            file.seek(max(self._opened.st_size - MAX_BYTES - 1, 0))
            fragment, end = file.read().rpartition(b"\n")[2], file.tell()
        if fragment and len(fragment) <= MAX_BYTES and _RECORD_START.startswith(fragment[: len(_RECORD_START)]):
            with suppress(OSError):  # the file may be append-only
                os.ftruncate(self._descriptor, end - len(fragment))
                return False
        return bool(fragment)
