"""Loads and attaches the program. Nothing is pinned, so the kernel drops it all when the process ends."""

import ctypes
import os
import platform
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib.resources import files
from typing import Any

MACHINES = ("x86_64", "aarch64")
LIBRARY = "libbpf.so.1"
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "libbpf_set_print": (c_void_p, c_void_p),
    "bpf_object__open_mem": (c_void_p, c_char_p, c_size_t, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "bpf_object__next_program": (c_void_p, c_void_p, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_map__fd": (c_int, c_void_p),
    "bpf_map__max_entries": (c_int, c_void_p),
    "bpf_map_update_elem": (c_int, c_int, c_char_p, c_char_p, c_uint64),
    "bpf_program__attach": (c_void_p, c_void_p),
    "bpf_link__destroy": (c_int, c_void_p),
}
FIRST = bytes(4)  # the key of a section of globals


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(LIBRARY, use_errno=True)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    if "LIBBPF_LOG_LEVEL" not in os.environ:
        library.libbpf_set_print(None)
    return library


def _checked(result: int | None) -> int:
    """libbpf fails with NULL or a negative number, and sets errno."""
    if result is None or result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Probe:
    """The loaded program and its maps. Raises OSError."""

    def __init__(self) -> None:
        self._library = _library()
        self._links: list[int] = []
        image = (files(__package__) / "bpf" / f"{platform.machine()}.o").read_bytes()
        self._object: int | None = _checked(self._library.bpf_object__open_mem(image, len(image), None))
        try:
            _checked(self._library.bpf_object__load(self._object))
        except OSError:
            self.close()
            raise

    def descriptor(self, name: str) -> int:
        return _checked(self._library.bpf_map__fd(self._map(name)))

    def capacity(self, name: str) -> int:
        return _checked(self._library.bpf_map__max_entries(self._map(name)))

    def write(self, name: str, key: bytes, value: bytes) -> None:
        _checked(self._library.bpf_map_update_elem(self.descriptor(name), key, value, 0))

    def attach(self) -> None:
        """The hook for calls comes first in the source and is attached last, so no task's exec or exit is missed."""
        programs: list[int] = []
        while program := self._library.bpf_object__next_program(self._object, programs[-1] if programs else None):
            programs.append(program)
        for program in reversed(programs):
            self._links.append(_checked(self._library.bpf_program__attach(program)))

    def detach(self) -> None:
        while self._links:
            self._library.bpf_link__destroy(self._links.pop())

    def close(self) -> None:
        self.detach()
        self._library.bpf_object__close(self._object)
        self._object = None

    def _map(self, name: str) -> int:
        return _checked(self._library.bpf_object__find_map_by_name(self._object, name.encode()))
