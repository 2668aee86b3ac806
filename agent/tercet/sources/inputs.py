"""From what a user names to the files in it: folders, archives, compression and standard input."""

import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from tercet.errors import TercetError

CHUNK = 1 << 20
_HEAD = 64 << 10
_FIRST_READ = 8 << 10  # large buffers that shrink to fit small files leave the heap in pieces
MAX_NESTING = 3
MAX_EXPANSION = 1000  # times the packed size, once past FREE_EXPANSION
FREE_EXPANSION = 512 << 20
_XZ_MAGIC, _GZIP_MAGIC, _ZIP_MAGICS = b"\xfd7zXZ\0", b"\x1f\x8b", (b"PK\3\4", b"PK\5\6")
_PACKED = (_XZ_MAGIC, _GZIP_MAGIC, *_ZIP_MAGICS)
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, TercetError)

Read = Callable[[int], bytes]
OnError = Callable[[str], None]


@dataclass(slots=True)
class Input:
    """A file's bytes. They can be read only until the next input is asked for."""

    path: str
    head: bytes
    read: Read  # what follows the head
    named: bool  # by the user, rather than found in a folder or an archive

    @property
    def is_small(self) -> bool:
        """The head is all of it."""
        return self.read is _nothing_more

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        yield self.head
        while chunk := self.read(size):
            yield chunk

    def stream(self) -> io.BufferedReader:
        return io.BufferedReader(_Rejoined(self.head, self.read))


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, read: Read) -> None:
        self._head, self._read = io.BytesIO(head), read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass(slots=True)
class _Budget:
    """How far one packed file has been expanded."""

    packed: int = 0
    expanded: int = 0

    def measure(self, read: Read) -> Read:
        def measured(size: int) -> bytes:
            data = read(size)
            self.packed += len(data)
            return data

        return measured

    def limit(self, read: Read) -> Read:
        def limited(size: int) -> bytes:
            data = read(size)
            self.expanded += len(data)
            if self.expanded > max(FREE_EXPANSION, MAX_EXPANSION * self.packed):
                raise TercetError(f"it expands to over {MAX_EXPANSION} times its size; unpack it first if that is real")
            return data

        return limited


def describe(path: str, error: Exception) -> str:
    return f"{path}: {error.strerror if isinstance(error, OSError) and error.strerror else error}"


def split_number(path: str) -> tuple[str, int | None]:
    """`audit.log.2.gz` is number 2 of the set `audit.log`; so is the file that `strace -ff` writes for a pid."""
    unpacked = path[:-3] if path.endswith((".gz", ".xz")) else path
    stem, dot, number = unpacked.rpartition(".")
    return (stem, int(number)) if dot and number.isdecimal() and len(number) <= 8 else (unpacked, None)


def in_order(paths: Iterable[str]) -> Iterator[str]:
    """Neighbours of one set oldest first: rotated logs count down, and pids count up until they wrap."""
    for _, members in groupby(paths, lambda path: split_number(path)[0]):
        group = list(members)
        if len(group) > 1 and any(numbers := sorted(split_number(path)[1] or 0 for path in group)):
            group.sort(key=lambda path: split_number(path)[1] or 0)
            leap, after = max((numbers[at] - numbers[at - 1], at) for at in range(1, len(numbers)))
            if numbers[0] <= 1 or "audit" in os.path.basename(group[0]):
                group.reverse()
            elif leap > max(16384, (numbers[-1] - numbers[0]) // 2):
                group = group[after:] + group[:after]
        yield from group


def open_inputs(paths: Iterable[str], on_error: OnError, named: bool = True) -> Iterator[Input]:
    """Every file in or under `paths`. One that cannot be opened is reported, and the rest go on."""
    for path in in_order(paths):
        try:
            if path == "-":
                yield from _unpack(path, sys.stdin.buffer.read, named)
                continue
            descriptor = os.open(path, os.O_RDONLY)  # a file object costs as much as reading a short trace
            try:
                yield from _unpack(path, partial(os.read, descriptor), named, descriptor)
            except IsADirectoryError:
                yield from open_inputs(_listing(path), on_error, named=False)
            finally:
                os.close(descriptor)
        except READ_ERRORS as error:
            on_error(describe(path, error))


def _listing(folder: str) -> Iterator[str]:
    """Files and real subfolders. Links to folders could loop, and a FIFO or a device could block for ever."""
    with os.scandir(folder) as entries:
        names = sorted(e.name for e in entries if e.name[0] != "." and (e.is_file() or e.is_dir(follow_symlinks=False)))
    # As one string, a hundred thousand names take a fifth of the memory.
    prefix = os.path.join(folder, "")
    return (prefix + name[0] for name in re.finditer("[^/]+", "/".join(names)))


def _nothing_more(size: int) -> bytes:
    return b""


def _unpack(
    path: str, read: Read, named: bool, descriptor: int | None = None, budget: _Budget | None = None, depth: int = 0
) -> Iterator[Input]:
    head = read(_FIRST_READ)
    while len(head) < _HEAD:
        if not (more := read(_HEAD - len(head))):
            read = _nothing_more
            break
        head += more
    else:
        read = _whole_reads(read)
    is_tar = head[257:262] == b"ustar" and head[262] in b"\0 " and b"\0" in head[:257]
    if not is_tar and not head.startswith(_PACKED):
        yield Input(path, head, read, named)
        return
    if depth >= MAX_NESTING + is_tar:
        raise TercetError(f"archives are nested more than {MAX_NESTING} deep")
    if budget is None:
        size = 0 if descriptor is None else os.fstat(descriptor).st_size  # a pipe has none
        budget = _Budget(size or len(head))
        read, descriptor = (read, descriptor) if size else (budget.measure(read), None)
    stream = Input(path, head, read, named).stream()
    if is_tar or head.startswith(_ZIP_MAGICS):
        for name, member in _tar_members(stream) if is_tar else _zip_members(stream, descriptor):
            if not name.startswith("__MACOSX/") and not os.path.basename(name).startswith("."):
                yield from _unpack(f"{path}/{name}", budget.limit(member), False, None, budget, depth + 1)
    else:
        with lzma.open(stream) if head.startswith(_XZ_MAGIC) else gzip.open(stream) as unpacked:
            yield from _unpack(path, budget.limit(_whole_reads(unpacked.read1)), named, None, budget, depth + 1)


def _whole_reads(read: Read) -> Read:
    """Fill each read, as a batch has fixed costs; but give up what came before a damaged end, then fail."""
    failure: list[Exception] = []

    def filled(size: int) -> bytes:
        parts: list[bytes] = []
        try:
            while not failure and size and (part := read(size)):
                parts.append(part)
                size -= len(part)
        except READ_ERRORS as error:
            failure.append(error)
        if failure and not parts:
            raise failure[0]
        return b"".join(parts)

    return filled


def _tar_members(stream: io.BufferedReader) -> Iterator[tuple[str, Read]]:
    import tarfile

    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
                if member.isfile() and (content := archive.extractfile(member)):
                    yield member.name.removeprefix("./"), _as_our_errors(content.read, tarfile.TarError)
    except tarfile.TarError as error:
        raise TercetError(f"damaged archive: {error}") from error


def _zip_members(stream: io.BufferedReader, descriptor: int | None) -> Iterator[tuple[str, Read]]:
    import shutil
    import tempfile
    import zipfile

    try:
        with tempfile.TemporaryFile() if descriptor is None else open(descriptor, "rb", closefd=False) as file:
            if descriptor is None:  # a zip's index is at its end
                shutil.copyfileobj(stream, file)
            with zipfile.ZipFile(file) as archive:
                for name in in_order(sorted(name for name in archive.namelist() if not name.endswith("/"))):
                    with archive.open(name) as content:
                        yield name, _as_our_errors(content.read, zipfile.BadZipFile)
    except (zipfile.BadZipFile, RuntimeError) as error:  # the second for encryption or an unknown method
        raise TercetError(f"unreadable archive: {error}") from error


def _as_our_errors(read: Read, kind: type[Exception]) -> Read:
    def guarded(size: int) -> bytes:
        try:
            return read(size)
        except kind as error:
            raise TercetError(f"damaged archive: {error}") from error

    return guarded
