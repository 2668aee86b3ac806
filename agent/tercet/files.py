"""Write a file so that a crash or a power cut leaves either the old one or the new one."""

import gzip
import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO


def gzipped(write: Callable[[TextIO], None]) -> bytes:
    """What `write` writes, packed as it comes. The same text always gives the same bytes."""
    packed = io.BytesIO()
    with io.TextIOWrapper(gzip.GzipFile(mode="wb", compresslevel=6, fileobj=packed, mtime=0), "ascii") as text:
        write(text)
    return packed.getvalue()


def write_atomically(path: str | os.PathLike[str], data: bytes, mode: int | None = None, durable: bool = True) -> None:
    """A device or a pipe is simply written to."""
    path = Path(path)
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    temporary = path.with_name(f".{path.name}.{os.getpid()}.new")
    try:
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
