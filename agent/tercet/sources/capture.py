"""The file that `tercet record` writes: batches as they were captured, with no arguments but program paths.

After the first line come frames: three little-endian 32-bit lengths (compressed body, calls, JSON) and a zlib body.
The body is the JSON (call names and marks), then three columns: ids, indexes into the names, steps in time.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from dataclasses import fields
from typing import IO, Any

import numpy as np

from tercet.batch import PID_BITS, PID_MASK, Batch, Close, Exec, Exit, Fork, Gap, Mark, Open, Origins, Seen
from tercet.errors import TercetError
from tercet.programs import Program
from tercet.syscalls.calls import TOKEN_OF, call_id, name_of
from tercet.syscalls.vocabulary import TOKENS, token_of

MAGIC = b"\x89tercet capture "
VERSION = 1
_FRAME = struct.Struct("<III")
_COLUMNS: tuple[np.dtype[Any], ...] = (np.dtype("<i4"), np.dtype("<u2"), np.dtype("<i8"))
_CALL_BYTES = sum(column.itemsize for column in _COLUMNS)
_LARGEST_FRAME = 32 << 20
_MARKS: dict[str, Any] = {kind.__name__: kind for kind in (Gap, Fork, Seen, Exec, Exit)}
_TASK_FIELDS = ("task", "parent", "process", "thread")
_PROGRAM_TYPES = [str, str, str, bool, str]


class CaptureWriter:
    """Takes the batches of one live source. Each frame is flushed, so a killed recorder leaves a readable file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        stream.write(b"%b%d\n" % (MAGIC, VERSION))
        stream.flush()

    def write(self, batch: Batch) -> None:
        present = np.bincount(batch.call).astype(bool)
        times = np.empty(0, np.int64) if batch.time is None else batch.time
        columns = (batch.task & PID_MASK, (np.cumsum(present) - 1)[batch.call], np.diff(times, prepend=0))
        head = {
            "names": [_names(call) for call in np.flatnonzero(present).tolist()],
            "marks": [_stored(mark) for mark in batch.marks if type(mark).__name__ in _MARKS],
        }
        text = json.dumps(head, separators=(",", ":")).encode()
        packed = (column.astype(kind).tobytes() for column, kind in zip(columns, _COLUMNS, strict=True))
        body = zlib.compress(b"".join([text, *packed]), 1)
        self._stream.write(_FRAME.pack(len(body), len(batch), len(text)) + body)
        self._stream.flush()


def _names(call: int) -> list[str]:
    """A call's name, and its token too where the name is that of a multiplexer."""
    name = name_of(call)
    return [name] if token_of(name) == TOKEN_OF[call] else [name, TOKENS[TOKEN_OF[call]]]


def _stored(mark: Mark) -> list[Any]:
    values = {field.name: getattr(mark, field.name) for field in fields(mark) if field.name != "origin"}
    ids = {name: value & PID_MASK for name, value in values.items() if name in _TASK_FIELDS and type(value) is int}
    return [type(mark).__name__, values | ids]


def read_capture(stream: IO[bytes], path: str, origins: Origins) -> Iterator[Batch]:
    first = stream.readline(len(MAGIC) + 16)
    if first != b"%b%d\n" % (MAGIC, VERSION):
        version = first.removeprefix(MAGIC).removesuffix(b"\n")
        if version.isdigit():
            raise TercetError(f"{path} is a capture of version {int(version)}; this Tercet reads version {VERSION}")
        raise TercetError(f"{path} is not a capture, or was changed as if it were text")
    origin, offset = origins.new(), len(first)
    yield Batch(marks=[Open(0, origin, "thread", path)])
    while header := stream.read(_FRAME.size):
        size, calls, text = _FRAME.unpack(header.ljust(_FRAME.size, b"\0"))
        try:
            if max(size, calls * _CALL_BYTES + text) > _LARGEST_FRAME:
                raise ValueError
            inflater = zlib.decompressobj()
            packed = stream.read(size)
            body = inflater.decompress(packed, _LARGEST_FRAME)
            if len(header) < _FRAME.size or (len(packed) < size and not inflater.eof):
                yield Batch(marks=[Gap(0, origin, "truncated")])
                break
            if not inflater.eof or len(packed) < size or len(body) != text + calls * _CALL_BYTES:
                raise ValueError
            batch = _batch(body, calls, text, origin)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, zlib.error):
            raise TercetError(f"{path} is damaged in the frame at byte {offset}") from None
        yield batch
        offset += _FRAME.size + size
    yield Batch(marks=[Close(0, origin)])


def _batch(body: bytes, calls: int, start: int, origin: int) -> Batch:
    head = json.loads(body[:start])
    columns = []
    for kind in _COLUMNS:
        columns.append(np.frombuffer(body, kind, calls, start))
        start += calls * kind.itemsize
    ids, indexes, steps = columns
    known = np.array([call_id(*names) for names in head["names"]], np.uint16)
    marks = [_restored(kind, values, origin) for kind, values in head["marks"]]
    places = [0, *(mark.at for mark in marks), calls]
    if places != sorted(places):
        raise ValueError
    return Batch(ids.astype(np.int64) & PID_MASK | origin << PID_BITS, known[indexes], np.cumsum(steps), marks)


def _restored(kind: str, values: dict[str, Any], origin: int) -> Mark:
    mark: Mark = _MARKS[kind](**values, **({"origin": origin} if kind == "Gap" else {}))
    for field in fields(mark):
        value = getattr(mark, field.name)
        if field.name == "program" and list(map(type, value)) == _PROGRAM_TYPES:
            value = Program(*value)
        elif type(value) is not field.type or (type(value) is int and abs(value) >> 62):
            raise ValueError
        elif field.name in _TASK_FIELDS and field.type is int and value:
            value = value & PID_MASK | origin << PID_BITS
        setattr(mark, field.name, value)
    return mark
