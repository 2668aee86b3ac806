"""Large inputs for the benchmark, made by repeating real recordings: python workloads.py SHARED CASE FOLDER SCALE

Each case writes FOLDER/input, and FOLDER/sample for a baseline to be learned from.
"""

import fnmatch
import gzip
import lzma
import random
import re
import shutil
import sys
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

from tercet.syscalls.calls import numbering

EPOCH = rb"(?<= )(\d{10})(?=\.\d{6} )"
STAMP = rb"(?<=audit\()(\d{10})(?=\.)|(?<=\.\d\d\d:)(\d+)(?=\))"
LINE = re.compile(rb"^(\d+) +(\d+\.\d+) (.*)\n", re.MULTILINE)
WHOLE_CALL = re.compile(rb"^\d+ +(\d+\.\d+) ((?!clone|v?fork|execve|exit)\w+)(\(.*)(\) += .*)\n", re.MULTILINE)
LEARNED = 4  # copies; a baseline waits to see a short program several times
NUMBERS = {name.encode(): number for number, name in numbering("x86_64").items()}


def repeated(log: bytes, numbers: bytes, copies: int) -> Iterator[bytes]:
    """Each copy's times and serial numbers go on from those of the copy before."""
    pieces, step = re.split(numbers, log), re.compile(numbers).groups + 1
    columns = [[int(piece or 0) for piece in pieces[group::step]] for group in range(1, step)]
    spans = [max(column, default=0) - min(filter(None, column), default=0) + 1 for column in columns]
    for copy in range(copies):
        for group, (column, span) in enumerate(zip(columns, spans, strict=True), 1):
            pieces[group::step] = [b"%d" % (value + copy * span) if value else b"" for value in column]
        yield b"".join(pieces)


def time_of_day(log: bytes) -> bytes:
    return re.sub(EPOCH, lambda found: time.strftime("%H:%M:%S", time.gmtime(int(found[1]))).encode(), log)


def on_standard_error(log: bytes) -> bytes:
    first = log.split()[0]
    return LINE.sub(rb"[pid %b] \2 \3\n" % rb"\1", log).replace(b"[pid %b] " % first, b"", 1)


def one_task(log: bytes) -> bytes:
    return b"".join(b"%b %b%b%b\n" % call for call in WHOLE_CALL.findall(log))


def interleaved(log: bytes, tasks: int, split: bool) -> bytes:
    """Each task makes a stretch of the log's calls, and they take turns at random."""
    calls, chance = WHOLE_CALL.findall(log), random.Random(0)
    places, endings, lines = [chance.randrange(len(calls)) for _ in range(tasks)], [b""] * tasks, []
    for stamp, *_ in calls * (1 + tasks // 2000):
        task = chance.randrange(tasks)
        places[task] += 1
        head, (_, name, arguments, ending) = b"%-5d %b " % (5000 + task, stamp), calls[places[task] % len(calls)]
        lines += [head, endings[task]] * bool(endings[task])
        endings[task] = b"<... %b resumed>%b\n" % (name, ending) if split and chance.random() < 0.5 else b""
        lines += head, name, arguments, b" <unfinished ...>\n" if endings[task] else ending + b"\n"
    return b"".join(lines + [b"%d %b %b" % (5000 + task, stamp, end) for task, end in enumerate(endings) if end])


def as_audit(log: bytes, rate: int = 1000) -> bytes:
    """The two records that the kernel writes for most calls. ausearch slows down with the `rate` of calls a second."""
    records = []
    calls = [(pid, name) for pid, _, body in LINE.findall(log) if (name := body.split(b"(")[0]) in NUMBERS]
    for serial, (pid, name) in enumerate(calls, 1):
        head = b"msg=audit(%.3f:%d):" % (1.8e9 + serial / rate, serial)
        records.append(
            b"type=SYSCALL %b arch=c000003e syscall=%d success=yes exit=0 a0=d a1=7ffe095c1270 a2=2e00 a3=0 items=0"
            b" ppid=1 pid=%b auid=4294967295 uid=998 gid=998 euid=998 suid=998 fsuid=998 egid=998 sgid=998 fsgid=998"
            b' tty=(none) ses=4294967295 comm="python3" exe="/usr/bin/python3.11" subj=unconfined key="tercet"\n'
            b"type=PROCTITLE %b proctitle=707974686F6E3300676174657761792E7079\n" % (head, NUMBERS[name], pid, head)
        )
    return b"".join(records)


def short_lives(count: int) -> Iterator[bytes]:
    """One parent, and children that make five calls each."""
    life = (
        b"400   T clone(child_stack=NULL, flags=SIGCHLD) = P\nP T set_robust_list(0x7f5c, 24) = 0\nP T close(3) = 0\n"
        b'P T write(4, "ok", 2) = 2\nP T close(4) = 0\nP T exit_group(0) = ?\nP T +++ exited with 0 +++\n'
        b"400   T wait4(-1, NULL, 0, NULL) = P\n"
    ).replace(b" T ", b" %(time).6f ")
    life = re.sub(rb"\bP\b", b"%(pid)d", life)
    return (life % {b"pid": 10000 + child, b"time": 1.8e9 + child / 1000} for child in range(count))


def unseen_ends(count: int) -> Iterator[bytes]:
    """As rules on execve alone record them: processes that start, and are never seen to end."""
    call, title = as_audit(b"400 1.0 execve(\n").splitlines(keepends=True)
    yield call + title
    head = re.compile(rb"audit\(.*?\)")
    start = call.replace(b"ppid=1 pid=400", b"ppid=400 pid=%(pid)d").replace(b"python3.11", b"true") + title
    start = head.sub(b"audit(%(time).3f:%(serial)d)", start.replace(b'"tercet"', b'"exec"'))
    yield from (start % {b"pid": 10000 + n, b"time": 1.8e9 + n / 100, b"serial": n + 2} for n in range(count))


class Maker:
    def __init__(self, shared: Path, folder: Path, scale: float) -> None:
        self.shared, self.input, self.sample, self.scale = shared, folder / "input", folder / "sample", scale
        self.service = lzma.decompress((files("tercet") / "demo" / "learn.strace.xz").read_bytes())

    def dense(self, name: str) -> bytes:
        return gzip.decompress((self.shared / "logs" / "dense" / f"{name}.log.gz").read_bytes())

    def write(self, sample: Iterable[bytes], parts: Iterable[bytes]) -> None:
        for path, content in (self.sample, sample), (self.input, parts):
            with path.open("wb") as file:
                file.writelines(content)

    def strace(self, log: bytes, change: Callable[[bytes], bytes] = bytes, lines: float = 3e6) -> None:
        copies = 1 + int(lines * self.scale / log.count(b"\n"))
        self.write(map(change, repeated(log, EPOCH, LEARNED)), map(change, repeated(log, EPOCH, copies)))

    def changed(self, pattern: bytes, replacement: bytes) -> None:
        self.strace(re.sub(pattern, replacement, self.service, flags=re.MULTILINE))

    def audit(self, log: bytes, calls: float = 5e5) -> None:
        log = re.sub(rb"(?m)^.*DAEMON_.*\n", b"", log)  # its serial number is from another series
        self.write(
            repeated(log, STAMP, LEARNED), repeated(log, STAMP, 1 + int(calls * self.scale / log.count(b" arch=")))
        )

    def packed(self, compress: Callable[[bytes], bytes]) -> None:
        self.write([self.service], [compress(self.service)] * int(1 + 56 * self.scale))

    def task_files(self, log: bytes, copies: float) -> None:
        """As -ff writes them."""
        self.write(repeated(log, EPOCH, LEARNED), [])
        self.input.unlink()
        self.input.mkdir()
        for copy, part in enumerate(repeated(log, EPOCH, int(copies * self.scale))):
            tasks: dict[bytes, list[bytes]] = {}
            renamed = re.sub(rb"(?m)^(?=\d{3} )|(?<== )(?=6\d\d$)", b"%d" % (copy + 1), part)
            for pid, stamp, body in LINE.findall(renamed):
                tasks.setdefault(pid, []).append(b"%b %b\n" % (stamp, body))
            for pid, lines in tasks.items():
                (self.input / f"trace.{int(pid)}").write_bytes(b"".join(lines))

    def traces(self) -> list[bytes]:
        """All of ADFA-LD. Its training traces become the sample."""
        self.sample.mkdir(exist_ok=True)
        with zipfile.ZipFile(self.shared / "data" / "adfa-ld" / "ADFA-LD.zip") as archive:
            traces = {name: archive.read(name) for name in fnmatch.filter(archive.namelist(), "*_Master/*.txt")}
        for name in fnmatch.filter(traces, "*/Training_*"):
            (self.sample / Path(name).name).write_bytes(traces[name])
        return list(traces.values())

    def one_trace(self) -> None:
        self.input.write_bytes(b" ".join(self.traces() * int(1 + 8 * self.scale)))

    def folder(self, traces: Iterable[bytes], count: float) -> None:
        self.input.mkdir()
        for number, trace in enumerate(islice(cycle(traces), int(count * self.scale))):
            (self.input / f"trace-{number:06}.txt").write_bytes(trace)

    def copy(self, name: str) -> None:
        self.traces()
        shutil.copy(self.shared / "data" / name, self.input)


CASES: dict[str, Callable[[Maker], None]] = {
    "strace": lambda make: make.strace(make.service, lines=1e7),
    "strace-script": lambda make: make.strace(make.dense("strace-f-ttt"), lines=1e7),
    "strace-tt": lambda make: make.strace(make.service, time_of_day),
    "strace-T": lambda make: make.changed(rb"(= -?\d.*)$", rb"\1 <0.000012>"),
    "strace-y": lambda make: make.changed(rb"(\w\(\d+)(?=[,)])", rb"\1</var/lib/gateway/tree/unit4/60.log>"),
    "strace-untimed": lambda make: make.changed(rb"^(\d+ +)[\d.]+ ", rb"\1"),
    "strace-stderr": lambda make: make.strace(on_standard_error(make.service)),
    "strace-one-task": lambda make: make.strace(one_task(make.service)),
    "strace-split-calls": lambda make: make.strace(interleaved(make.service, 16, split=True)),
    "strace-10000-tasks": lambda make: make.strace(interleaved(make.service, 10000, split=False)),
    "strace-million-pids": lambda make: make.write(short_lives(1000), short_lives(int(1e6 * make.scale))),
    "strace-ff": lambda make: make.task_files(make.dense("strace-f-ttt"), 700),
    "strace-gz": lambda make: make.packed(gzip.compress),
    "strace-xz": lambda make: make.packed(partial(lzma.compress, preset=6)),
    "audit": lambda make: make.audit(as_audit(make.service), 2e6),
    "audit-quiet": lambda make: make.audit(as_audit(make.service, rate=100), 2e6),
    "audit-script": lambda make: make.audit(make.dense("audit-raw"), 1e6),
    "audit-enriched": lambda make: make.audit(make.dense("audit-enriched")),
    "audit-node": lambda make: make.audit(re.sub(rb"(?m)^type=", b"node=gw-17.example type=", make.dense("audit-raw"))),
    "audit-ausearch-i": lambda make: make.audit(make.dense("ausearch-i")),
    "audit-journal": lambda make: make.audit(make.dense("journald-short-iso-precise")),
    "audit-10000-tasks": lambda make: make.audit(as_audit(interleaved(make.service, 10000, split=False))),
    "audit-million-pids": lambda make: make.write(unseen_ends(1000), unseen_ends(int(1e6 * make.scale))),
    "adfa": lambda make: make.folder(make.traces(), 60000),
    "adfa-one-task": lambda make: make.one_trace(),
    "adfa-small-files": lambda make: make.folder((b" ".join(trace.split()[:80]) for trace in make.traces()), 100000),
    "adfa-zip": lambda make: make.copy("adfa-ld/ADFA-LD.zip"),
    "adfa-plaid": lambda make: make.copy("plaid/PLAID.tar.xz"),
    "tiny": lambda make: make.write([make.service], make.service.splitlines(keepends=True)[:1000]),
}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*CASES)
    else:
        CASES[sys.argv[2]](Maker(Path(sys.argv[1]), Path(sys.argv[3]), float(sys.argv[4])))
