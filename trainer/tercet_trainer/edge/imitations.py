"""Windows of healthy programs that nobody recorded.

A network calls whatever is unlike its normal data an attack, and a lab holds only so many programs. So it is also
shown the lab's programs as other libraries and other audit rules would show them, and loops that are made up.
"""

import random
from collections.abc import Sequence

import numpy as np

from tercet.arrays import Bytes
from tercet.syscalls.vocabulary import CLOCK_READS, TOKENS, tokens_named

# Calls that one program makes where another, doing the same work, makes a neighbour.
_ALTERNATIVES = [
    tokens_named(names)
    for names in (
        "poll select epoll_wait nanosleep futex",
        "read recvfrom recvmsg readv pread",
        "write sendto sendmsg writev pwrite sendfile",
        "stat access readlink lseek fcntl ioctl",
        "mmap brk munmap madvise mprotect mremap",
        "sigaction sigprocmask setitimer getpid",
    )
]
_WAITS = tokens_named("poll poll select epoll_wait nanosleep futex wait")
_CLOCKS = tokens_named(" ".join(sorted(CLOCK_READS)))


class Imitator:
    """`healthy` are windows to vary. Made-up loops also borrow the calls, though not the order, of `suspects`."""

    def __init__(self, healthy: Bytes, suspects: Bytes, seed: int) -> None:
        self._size: int = healthy.shape[1]
        self._healthy: list[bytes] = [window.tobytes().lstrip(b"\0") for window in healthy]
        self._suspects: list[bytes] = [window.tobytes().lstrip(b"\0") for window in suspects]
        self._chance = random.Random(seed)

    def windows(self, count: int) -> Bytes:
        makers = (self._recorded, self._spliced, self._loop, self._loop, self._cycle)
        made = (self._cropped(self._varied(self._chance.choice(makers)())) for _ in range(count))
        return padded(list(made), self._size)

    def _recorded(self) -> bytes:
        return self._chance.choice(self._healthy)

    def _stretch(self, longest: int) -> bytes:
        calls = self._recorded()
        length = self._chance.randint(1, min(longest, len(calls)))
        start = self._chance.randint(0, len(calls) - length)
        return calls[start : start + length]

    def _spliced(self) -> bytes:
        """A program's start, then other work: the window of a short task, or of a process with several threads."""
        rest = (self._stretch(200) for _ in range(self._chance.randint(1, 5)))
        return self._recorded()[: self._chance.randint(0, 200)] + b"".join(rest)

    def _loop(self) -> bytes:
        """An event loop: a wait, then one of a few handlers, some of them far likelier than others."""
        chance = self._chance
        calls = chance.choice(chance.choice((self._healthy, self._suspects)))
        wait = bytes([chance.choice(_WAITS)] * chance.choice((0, 1, 1, 1)))
        handlers = [wait + self._handler(calls) for _ in range(chance.randint(1, 6))]
        odds = [chance.lognormvariate(0, 1.5) for _ in handlers]
        start = self._stretch(250) if chance.random() < 0.25 else b""
        return (start + b"".join(chance.choices(handlers, odds, k=self._size // 2)))[: self._size]

    def _cycle(self) -> bytes:
        """The same few calls over and over, which is what most of a healthy program's life looks like."""
        chance = self._chance
        kinds = sorted({*chance.choice(self._suspects), *chance.choice((b"", self._recorded()))})
        turn = chance.choices(chance.choices(kinds, k=chance.randint(6, 16)), k=chance.randint(5, 30))
        return (bytes(turn) * self._size)[: self._size]

    def _handler(self, calls: bytes) -> bytes:
        chance = self._chance
        steps = []
        for _ in range(chance.randint(1, 4)):
            pool = chance.choice((calls, calls, sorted(set(calls)), None))
            step = self._stretch(10) if pool is None else bytes(chance.choices(pool, k=chance.randint(1, 3)))
            steps.append(step * chance.choice((1, 1, 1, 1, 1, 2, 3, 8)))
        return b"".join(steps)

    def _varied(self, calls: bytes) -> bytes:
        chance = self._chance
        renamed = bytearray(range(256))
        for alternatives in _ALTERNATIVES:
            if chance.random() < 0.3:
                present = [token for token in alternatives if token in calls] or alternatives
                renamed[chance.choice(present)] = chance.choice(alternatives)
        kinds = sorted(set(calls))
        unseen = chance.sample(kinds, int(len(kinds) * chance.choice((0, 0, 0.2, 0.5))))
        calls = calls.translate(renamed, bytes(unseen))
        if chance.random() < 0.25:  # no vDSO: a clock is read beside certain calls
            for token in chance.choices(calls, k=chance.randint(1, 3)):
                call, clock = bytes([token]), bytes([chance.choice(_CLOCKS)] * chance.randint(1, 2))
                calls = calls.replace(call, chance.choice((call + clock, clock + call, clock + call + clock)))
        if chance.random() < 0.1:
            calls = calls.replace(bytes([chance.choice(calls)]), bytes([chance.randrange(1, len(TOKENS))]))
        return calls

    def _cropped(self, calls: bytes) -> bytes:
        """A task may end or fall idle at any call, and be met halfway through its life."""
        if self._chance.random() < 0.5:
            return calls[: self._size]
        length = int(self._size * 2 ** self._chance.uniform(-3.3, 0))
        start = self._chance.choice((0, self._chance.randint(0, max(len(calls) - length, 0))))
        return calls[start : start + length]


def padded(sequences: Sequence[bytes], size: int) -> Bytes:
    return np.frombuffer(b"".join(calls.rjust(size, b"\0") for calls in sequences), np.uint8).reshape(-1, size)
