import gzip
import os
from contextlib import suppress
from random import Random

import pytest

from tercet.daemon.tail import Place, Tail


class Log:
    """A writer, the ways in which logrotate and auditd treat its file, and a reader that may be restarted."""

    def __init__(self, folder):
        self.path, self.written, self.read, self.losses, self.place = folder / "app.log", b"", b"", [], Place()
        self.file = self.path.open("ab", buffering=0)
        self.place.modified = 0
        self.tail = None
        self.restart()

    def write(self, lines=3):
        text = b"".join(b"line %d\n" % (len(self.written) + line) for line in range(lines))
        self.file.write(text)
        self.written += text

    def shift(self, compress=False):
        for old in sorted(self.path.parent.glob("app.log.*"), key=lambda path: -int(path.name.split(".")[2])):
            _, _, number, *packed = old.name.split(".")
            new = old.rename(old.with_name(".".join(["app.log", str(int(number) + 1), *packed])))
            if compress and not packed:
                new.with_name(f"{new.name}.gz").write_bytes(gzip.compress(new.read_bytes()))
                os.utime(f"{new}.gz", ns=(0, new.stat().st_mtime_ns))
                new.unlink()
        return self.path.with_name("app.log.1")

    def rename(self, compress=False):
        self.path.rename(self.shift(compress))
        self.reopen()

    def reopen(self):
        self.file.close()
        self.file = self.path.open("ab", buffering=0)

    def copy_and_truncate(self):
        self.shift().write_bytes(self.path.read_bytes())
        self.file.truncate(0)

    def poll(self):
        with suppress(FileNotFoundError):
            while data := self.tail.read():
                self.read += data

    def restart(self):
        if self.tail:
            self.tail.close()
        self.tail = Tail(str(self.path), self.place, lambda missing: missing and self.losses.append(missing))


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    yield log
    log.file.close()
    log.tail.close()


@pytest.mark.parametrize("seed", range(60))
def test_every_byte_is_read_once_through_any_rotations_and_restarts(log, seed):
    random = Random(seed)
    rotate = [log.rename, lambda: log.rename(compress=True), log.copy_and_truncate][seed % 3]
    log.write()
    log.poll()
    for _ in range(60):
        random.choice([log.write, log.write, lambda: log.write(200), log.poll, log.restart, rotate])()
    log.poll()
    assert log.read == log.written
    assert log.losses == []


def test_a_writer_may_go_on_in_the_renamed_file(log):
    log.write()
    log.poll()
    log.path.rename(log.path.with_name("app.log-20270102"))
    log.path.touch()
    for step in log.poll, log.write, log.poll, log.write, log.reopen, log.write, log.poll:
        step()
    assert log.read == log.written


def test_a_file_renamed_to_anything_while_the_reader_was_down_is_finished(log):
    for step in log.write, log.poll, log.write, log.restart:
        step()
    log.path.rename(log.path.with_name("kept"))
    for step in log.reopen, log.write, log.poll:
        step()
    assert log.read == log.written


def test_a_file_that_is_rewritten_past_the_place_is_read_from_its_start(log):
    log.write()
    log.poll()
    log.file.truncate(0)
    log.write(50)
    log.poll()
    assert log.read == log.written
    assert log.losses == ["it was truncated or removed"]


def test_old_rotated_files_are_not_read_at_the_first_start(log):
    log.path.with_name("app.log.1").write_text("old\n")
    os.utime(log.path.with_name("app.log.1"), (1, 1))
    log.place = Place()
    for step in log.restart, log.write, log.poll:
        step()
    assert log.read == log.written
