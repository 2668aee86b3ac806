"""Count the calls and trigrams of windows, and score them by how far they exceed their ceilings.

A gram is three tokens in 24 bits, the last call in the highest byte. For the other two, a single call has ALONE, and
the length of a burst of that call has BURST.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercet.arrays import Bytes, Flags, Ints, changes
from tercet.syscalls.vocabulary import CLOCK_READS, PADDING, TOKENS, token_flags, token_of

SIZE, STRIDE = 64, 32
ALONE, BURST = 0xFFFF, 0xFEFE
HEADROOM = 2  # a count is in excess above this multiple of its ceiling
# And above this, for a gram that was never seen. Healthy programs do a few new things now and then, as when a log is
# rotated, so what counts there is repetition. Between traces of many programs, anything new is a sign.
UNSEEN_LIMIT, UNSEEN_LIMIT_OF_TRACES = 2.0, 0.5

# How many of these fall between other calls says only how loaded the device is, so windows leave them out.
IS_AMBIENT = token_flags(
    "poll select epoll_wait futex nanosleep sched_yield restart_syscall brk mmap munmap mremap madvise mprotect"
    " getpid gettid getcpu getrusage times sigreturn sigprocmask " + " ".join(CLOCK_READS)
)
# One of these is an alert in a program that never made it.
IS_GRAVE = token_flags(
    "setuid setgid setfsuid setgroups capset ptrace chroot mount umount unshare setns module reboot bpf"
    " userfaultfd open_by_handle_at swapon sethostname listen"
)
# Moving data through what is open already comes in any amount and order. Reaching for something new does not.
_LIGHT = (
    "read readv pread write writev pwrite close lseek fcntl ioctl sendfile splice copy_file_range fsync fadvise"
    " accept shutdown getsockname getpeername getsockopt setsockopt sendto recvfrom sendmsg recvmsg epoll_ctl"
    " io_submit io_getevents io_uring_enter semop msgsnd msgrcv mq_timedsend mq_timedreceive sigaction sigaltstack"
    " wait tgkill exit exit_group set_robust_list rseq getrandom setitimer timer_settime timerfd_settime"
    " sched_getaffinity getuid geteuid getgid getegid getppid sysinfo uname"
)
_HEAVY = "connect listen unlink rename chmod chown link symlink kill setxattr mknod memfd_create getdents"
TOKEN_WEIGHTS = np.select([token_flags(_LIGHT), token_flags(_HEAVY)], [0.1, 2], 1.0)
TOKEN_WEIGHTS[[PADDING, BURST & 255]] = 0


class Counts(NamedTuple):
    """An entry for each distinct gram of each window."""

    rows: Ints
    grams: Ints
    counts: Ints


def count(windows: Bytes) -> Counts:
    """Includes the unfinished trigrams at a window's beginning, whose weight is zero."""
    flat = np.zeros(windows.size + 3, np.uint8)
    flat[2:-1] = windows.ravel()
    codes = (np.ndarray(windows.size, "<u4", flat, strides=(1,)) & 0xFFFFFF).reshape(windows.shape)
    codes[:, :2] &= 0xFF0000
    # Sorted, a window has equal trigrams side by side, and those that end in the same call in one block.
    codes.sort(axis=1)
    ordered = codes.ravel()
    trigram_heads, call_heads = changes(ordered), changes(ordered >> 16)
    trigram_heads[::SIZE] = call_heads[::SIZE] = True
    trigrams, calls = np.flatnonzero(trigram_heads), np.flatnonzero(call_heads)
    heads = np.concatenate((trigrams, calls))
    grams = ordered.take(heads).astype(np.int64)
    grams[len(trigrams) :] |= ALONE
    # Both lists of heads begin at zero, so modulo the total each count is the step to the next head.
    counts = np.append(heads[1:], np.int64(0))
    counts -= heads
    counts[[len(trigrams) - 1, -1]] += windows.size
    return Counts(heads >> (SIZE.bit_length() - 1), grams, counts)


def is_whole(grams: Ints) -> Flags:
    """False for what reaches into padding, or out of the window."""
    whole: Flags = (grams & 255 != PADDING) & (grams >> 16 != PADDING)
    return whole


def weights(grams: Ints) -> NDArray[np.float64]:
    last, middle, first = (TOKEN_WEIGHTS.take(grams >> shift & 255) for shift in (16, 8, 0))
    weight: NDArray[np.float64] = np.where(grams & ALONE == ALONE, last, (first + middle + last) / 3 * (first > 0))
    return weight


def excess(grams: Ints, counts: Ints, ceilings: Ints, of_traces: Flags | bool) -> NDArray[np.float64]:
    """Each gram's part of a score. No kind of call is light in a program that never made it."""
    limits = np.maximum(HEADROOM * ceilings, np.where(of_traces, UNSEEN_LIMIT_OF_TRACES, UNSEEN_LIMIT))
    weight = weights(grams)
    np.maximum(weight, 1, out=weight, where=(ceilings == 0) & (grams & ALONE == ALONE) & (weight > 0))
    part: NDArray[np.float64] = np.where(of_traces, weight > 0, weight) * np.log(np.maximum(counts / limits, 1))
    return part


def name(gram: int) -> str:
    if gram & ALONE == BURST:
        return f"{TOKENS[gram >> 16]} burst"
    tokens = [gram >> 16] if gram & ALONE == ALONE else gram.to_bytes(3, "little")
    return " ".join(TOKENS[token] for token in tokens)


def named(text: str) -> int:
    tokens = [token_of(word) for word in text.split()]
    if len(tokens) == 2 and text.endswith(" burst"):
        return tokens[0] << 16 | BURST
    if len(tokens) not in (1, 3):
        raise ValueError(f"{text!r} is neither a call nor a trigram")
    return tokens[0] << 16 | ALONE if len(tokens) == 1 else int.from_bytes(bytes(tokens), "little")
