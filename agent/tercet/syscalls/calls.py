"""Call ids: a small number for each name that a source has met, with its token. They are never stored."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from tercet.errors import TercetError
from tercet.syscalls.vocabulary import UNKNOWN, token_of

ARCHITECTURES = ("i386", "x86_64", "arm", "aarch64", "riscv64", "ppc", "ppc64", "s390x")
_SPELLINGS = {
    **dict.fromkeys(("x86", "i486", "i586", "i686"), "i386"),
    **dict.fromkeys(("amd64", "x64", "x86-64"), "x86_64"),
    **dict.fromkeys(("armeb", "armhf", "armel", "armv5tejl", "armv5tel", "armv6l", "armv7l"), "arm"),
    "arm64": "aarch64",
    "ppc64le": "ppc64",
}
_X32_BIT = 0x40000000
_ARM_PRIVATE = {0xF0001: "breakpoint", 0xF0002: "cacheflush", 0xF0005: "set_tls", 0xF0006: "get_tls"}
_SOCKETCALLS = """socket bind connect listen accept getsockname getpeername socketpair send recv sendto recvfrom
    shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg"""
_SUBCALLS = {
    "socketcall": dict(enumerate(_SOCKETCALLS.split(), 1)),
    "ipc": {
        **dict(enumerate(("semop", "semget", "semctl", "semtimedop"), 1)),
        **dict(enumerate(("msgsnd", "msgrcv", "msgget", "msgctl"), 11)),
        **dict(enumerate(("shmat", "shmdt", "shmget", "shmctl"), 21)),
    },
}

MAX_IDS = 4096
_MAX_UNKNOWN_IDS = 2048  # so that made-up names cannot crowd out real ones
TOKEN_OF = np.full(MAX_IDS, UNKNOWN, np.uint8)
_names = ["unknown"]
_ids: dict[tuple[str, str], int] = {}


def architecture(name: str) -> str:
    """Our name for an architecture, from what uname, Debian or the audit tools call it."""
    arch = _SPELLINGS.get(name.lower(), name.lower())
    if arch not in ARCHITECTURES:
        raise TercetError(f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return arch


@cache
def numbering(arch: str) -> dict[int, str]:
    """The kernel's name for each call number."""
    rows = (Path(__file__).parent / "tables" / f"{arch}.tsv").read_text().splitlines()[1:]
    names = {int(number): name for number, name in map(str.split, rows)}
    return names | _ARM_PRIVATE if arch == "arm" else names


def call_id(name: str, subcall: str = "") -> int:
    """`subcall` is the real call behind socketcall or ipc; it decides the token."""
    found = _ids.get((name, subcall))
    if found is None:
        token = token_of(subcall or name)
        if len(_names) >= (_MAX_UNKNOWN_IDS if token == UNKNOWN else MAX_IDS):
            return 0
        found = _ids[name, subcall] = len(_names)
        _names.append(name)
        TOKEN_OF[found] = token
    return found


def name_of(call: int) -> str:
    return _names[call]


@lru_cache(maxsize=4096)
def resolve(arch: str, number: int, a0: int = 0) -> int:
    """The id of a call by number. The first argument matters only to socketcall and ipc."""
    if arch == "x86_64" and number >= _X32_BIT:
        name = numbering("x32").get(number - _X32_BIT)
    else:
        name = numbering(arch).get(number)
    if name in _SUBCALLS:
        return call_id(name, _SUBCALLS[name].get(a0 & 0xFFFF, ""))
    return call_id(name or f"syscall_{number}")
