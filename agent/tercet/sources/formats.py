"""Recognise each input, and read them all as one stream of batches."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from tercet.arrays import keep_freed_memory
from tercet.batch import Batch, Origins
from tercet.errors import TercetError
from tercet.sources import adfa, capture
from tercet.sources.audit import grammar as audit_grammar
from tercet.sources.audit.reader import AuditReader
from tercet.sources.inputs import CHUNK, READ_ERRORS, Input, describe, open_inputs, split_number
from tercet.sources.strace import grammar as strace_grammar
from tercet.sources.strace.reader import StraceReader, is_task_file
from tercet.sources.text.lines import BYTE_ORDER_MARK, Unread
from tercet.syscalls.calls import architecture

LOG_READERS: dict[str, type[AuditReader | StraceReader]] = {"strace": StraceReader, "audit": AuditReader}
_SEARCHED = 4 * CHUNK  # in a system log, the first audit record may come late
_VOTES = 5


def recognise(head: bytes) -> str | None:
    head = head.removeprefix(BYTE_ORDER_MARK)
    if adfa.plainly_a_trace(head):
        return "adfa"
    votes = {"strace": 0, "audit": 0}
    start = 0
    while start < len(head) and max(votes.values()) < _VOTES:
        end = head.find(b"\n", start) % (len(head) + 1)
        line = head[start : min(end, start + 4096)].rstrip()
        if strace_grammar.recognises(line):
            votes["strace"] += 1
        elif audit_grammar.recognises(line):
            votes["audit"] += 1
        start = end + 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "adfa" if adfa.recognises(head) else None


def _fail(message: str) -> None:
    raise TercetError(message)


@dataclass
class Reading:
    """One pass over some inputs. By default the first that cannot be read stops it."""

    format: str | None = None
    arch: str | None = None
    on_error: Callable[[str], None] = _fail
    origins: Origins = field(default_factory=Origins)
    unread: Unread = field(default_factory=Unread)
    files: int = 0
    bytes_read: int = 0
    skipped: int = 0
    first_skipped: str = ""

    def __post_init__(self) -> None:
        self._arch = architecture(self.arch or "i386")
        self._reader: adfa.TraceReader | AuditReader | StraceReader | None = None
        self._set = ("", "")
        self._task_files: list[tuple[str, bytes]] = []  # small files of strace -ff, which are read many at a time
        self._task_bytes = 0

    def batches(self, paths: Iterable[str]) -> Iterator[Batch]:
        errors: list[str] = []
        keep_freed_memory()
        paths, failed = list(paths), False
        for source in open_inputs(paths, errors.append):
            try:
                yield from self._read(source)
            except READ_ERRORS as error:
                errors.append(describe(source.path, error))
            while errors:
                failed = True
                self.on_error(errors.pop(0))
        yield from self._close()
        if paths and not (self.files or failed or errors):
            wanted = f"in the format {self.format}" if self.format else "a trace or a log"
            errors.append(f"{', '.join(paths)}: no file in it is {wanted}")
        for message in errors:
            self.on_error(message)

    def remarks(self) -> list[str]:
        remarks = []
        if self.skipped:
            others = f" and {self.skipped - 1:,} more like it" if self.skipped > 1 else ""
            remarks.append(f"skipped {self.first_skipped}{others}: not a trace or a log")
        if self.unread.count:
            remarks.append(f"{self.unread.count:,} line(s) could not be read; the first is {self.unread.first}")
        return remarks

    def _read(self, source: Input) -> Iterator[Batch]:
        if source.head.startswith(capture.MAGIC):
            yield from self._close()
            self.files += 1
            yield from capture.read_capture(source.stream(), source.path, self.origins)
            return
        format = self._format_of(source)
        if format is None:
            self.skipped += 1
            self.first_skipped = self.first_skipped or source.path
            return
        # Files of one set go through one reader, so that sequences run on from each into the next.
        this_set = (format, "" if format == "adfa" else split_number(source.path)[0])
        if this_set != self._set or self._reader is None:
            yield from self._close()
            self._set = this_set
            if format == "adfa":
                self._reader = adfa.TraceReader(self.origins, self._arch, self.unread)
            else:
                self._reader = LOG_READERS[format](self.origins, unread=self.unread)
        self.files += 1
        if format == "strace":
            if is_joined := source.is_small and is_task_file(source.path, source.head, len(self._task_files) > 3):
                self._task_files.append((source.path, source.head))
                self._task_bytes += len(source.head)
            if not is_joined or self._task_bytes >= CHUNK:
                yield from self._read_task_files()
            if is_joined:
                return
        self._reader.begin(source.path)
        for chunk in source.chunks(2 * CHUNK if format == "audit" else CHUNK):  # its lines are long
            self.bytes_read += len(chunk)
            yield from self._reader.feed(chunk)

    def _format_of(self, source: Input) -> str | None:
        found = recognise(source.head)
        if found is None and source.named and b"\0" not in source.head:
            while len(source.head) < _SEARCHED and (more := source.read(CHUNK)):
                source.head += more
            found = recognise(source.head)
        if (
            found != "adfa"
            and b"\n" not in source.head
            and recognise(source.head.partition(b"\r")[2].replace(b"\r", b"\n"))
        ):
            raise TercetError("its lines end with a carriage return alone; convert them to line feeds")
        if found and self.format in (None, found):
            return found
        if not source.named:
            return None
        if found:
            raise TercetError(f"this is in the format {found}, not {self.format}")
        if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise TercetError("this is UTF-16 text; save it as UTF-8")
        if not source.head.removeprefix(BYTE_ORDER_MARK).strip():
            if self.format:
                return self.format
            raise TercetError("the file is empty")
        if self.format and len(source.head) >= _SEARCHED:
            return self.format
        wanted = f"no line is in the format {self.format}" if self.format else "unknown format"
        raise TercetError(f"{wanted}: expected an ADFA-LD trace, a strace or audit log, or a capture")

    def _read_task_files(self) -> Iterator[Batch]:
        files, self._task_files = self._task_files, []
        self.bytes_read, self._task_bytes = self.bytes_read + self._task_bytes, 0
        if files and isinstance(self._reader, StraceReader):
            yield from self._reader.feed_task_files(files)

    def _close(self) -> Iterator[Batch]:
        yield from self._read_task_files()
        if self._reader:
            reader, self._reader = self._reader, None
            yield reader.close()
