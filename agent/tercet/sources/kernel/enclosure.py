"""A cgroup of our own, to capture one command and nothing else."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tercet.errors import TercetError
from tercet.sources.kernel.cgroups import mount, own_cgroup


def start_in(folder: Path, command: Sequence[str | os.PathLike[str]], **options: Any) -> "subprocess.Popen[Any]":
    """The child moves itself before it calls execve, so none of the command's calls escapes."""
    return subprocess.Popen(command, preexec_fn=lambda: (folder / "cgroup.procs").write_text("0"), **options)


class OwnCgroup:
    """It lies inside the cgroup of this process, so the limits on that still hold."""

    def __init__(self) -> None:
        if (root := mount()) is None:
            raise TercetError("cannot make a cgroup: cgroup v2 is not mounted")
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="tercet-", dir=own_cgroup(root)))
        except OSError as error:
            raise TercetError(f"cannot make a cgroup in {own_cgroup(root)}: {error.strerror}; use sudo") from None
        self.folder.chmod(0o755)

    def __enter__(self) -> Self:
        return self

    def is_populated(self) -> bool:
        return "populated 1" in (self.folder / "cgroup.events").read_text()

    def __exit__(self, *_: object) -> None:
        """What still runs is moved back out, not killed."""
        deadline = time.monotonic() + 2
        while self.folder.exists() and time.monotonic() < deadline:
            for folder, _folders, _files in os.walk(self.folder, topdown=False):
                with suppress(OSError):
                    for pid in Path(folder, "cgroup.procs").read_text().split():
                        (self.folder.parent / "cgroup.procs").write_text(pid)
                    os.rmdir(folder)
            time.sleep(0.005)
