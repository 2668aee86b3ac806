"""Runs the lab's programs under strace, in a folder and an environment that say nothing of the machine."""

import os
import random
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

# A program is known by its path, so every run puts it in the same place.
HOME = Path("/tmp/tercet-lab")
PROGRAMS = Path(__file__).with_name("programs")
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
WORDS = ("pump", "valve", "flow", "alarm", "boiler", "meter", "level", "relay", "motor", "tank")


def prepare(name: str, files: int, seed: str) -> Path:
    """Make an empty working folder with a copy of the lab's programs in bin/ and `files` text files in tree/."""
    folder = HOME / name
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(PROGRAMS, folder / "bin", ignore=shutil.ignore_patterns("__pycache__"))
    chance = random.Random(seed)
    for number in range(files):
        path = folder / "tree" / f"unit{number % 7}" / f"{number}.log"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = range(int(2 ** chance.uniform(1, 11)))
        path.write_text("".join(f"{line} {chance.choice(WORDS)} {chance.randrange(1000)}\n" for line in lines))
    return folder


class Trace:
    """One strace log, to which each start of a program is appended."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path = path
        self.folder = folder
        self._counted_bytes = 0
        self._calls = 0
        path.write_bytes(b"")

    def calls(self) -> int:
        """About how many calls the log holds so far."""
        with self.path.open("rb") as log:
            log.seek(self._counted_bytes)
            text = log.read()
        self._counted_bytes += len(text)
        self._calls += text.count(b"\n") - sum(map(text.count, (b" resumed>", b" ---\n", b" +++\n")))
        return self._calls

    @contextmanager
    def running(self, command: Sequence[str], variables: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
        """Trace a command; on leaving, ask it to stop as a service manager would, and wait until it has."""
        with (self.folder / "output.txt").open("ab") as output:
            strace = subprocess.Popen(
                ["strace", "-f", "-ttt", "-A", "-o", str(self.path), *command],
                cwd=self.folder,
                env={**ENVIRONMENT, "HOME": str(self.folder), **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield strace
        finally:
            # With -o, strace ignores SIGTERM and leaves when its last tracee has.
            for request in (signal.SIGTERM, signal.SIGKILL):
                if strace.poll() is None:
                    os.killpg(strace.pid, request)
                    with suppress(subprocess.TimeoutExpired):
                        strace.wait(10)

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        """Trace a command to its end."""
        with self.running(command, variables) as strace:
            if strace.wait():
                raise self.failure(f"{' '.join(command)} failed")

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}: {(self.folder / 'output.txt').read_text(errors='replace')[-600:]}")
