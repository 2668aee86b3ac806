import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pytest

from tercet.sources import inputs
from tercet.sources.inputs import in_order
from tests.sources.logs import brief, events, events_in, run_events
from tests.sources.simulation import audit_record

LOG = b"7 close(3) = 0\n7 getpid() = 7\n"


def zipped(content, name="in/a.log"):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("__MACOSX/in/._a.log", b"\0\5\x16\7")
    return data.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("./in/a.log")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


PACKINGS = {
    "gz": gzip.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "tar": tarred,
    "tar.xz": lambda log: lzma.compress(tarred(log)),
    "gz in zip": lambda log: zipped(gzip.compress(log)),
    "zip in tar.gz": lambda log: gzip.compress(tarred(zipped(log))),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_input_is_known_by_its_content(tmp_path, packing):
    (tmp_path / "packed").write_bytes(packed := PACKINGS[packing](LOG))
    assert brief(events(tmp_path / "packed")) == brief(events_in(packed)) == "7:close 7:getpid"


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_damaged_archive_is_an_error_and_the_next_input_is_read(tmp_path, packing):
    packed = PACKINGS[packing](b"".join(b"7 close(%d) = 0\n" % number for number in range(20000)))
    (tmp_path / "cut").write_bytes(packed[: len(packed) // 2])
    (tmp_path / "whole").write_bytes(b"8 getpid() = 8\n")
    result = run_events(tmp_path / "cut", tmp_path / "whole")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"tercet: {tmp_path / 'cut'}")
    assert result.stdout.endswith('{"task":8,"syscall":"getpid","token":"getpid"}\n')


def test_an_archive_that_expands_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(inputs, "FREE_EXPANSION", 1 << 20)
    result = run_events("-", input=lzma.compress(LOG + b"x" * (16 << 20), preset=1))
    assert result.exit_code == 2
    assert "expands to over 1000 times its size" in result.stderr


def test_archives_nested_too_deep_are_refused():
    result = run_events("-", input=zipped(zipped(zipped(zipped(LOG)))))
    assert (result.exit_code, result.stderr) == (2, "tercet: -: archives are nested more than 3 deep\n")


def test_a_folder_with_a_loop_and_a_pipe_in_it(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "a.log").write_bytes(LOG)
    (tmp_path / "deep" / "up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert brief(events(tmp_path)) == "7:close 7:getpid"


@pytest.mark.parametrize(
    "order",
    [
        ["audit.log.10.gz", "audit.log.2", "audit.log.1", "audit.log"],
        ["audit.log.3", "audit.log.2"],
        ["trace.998", "trace.999", "trace.1000"],
        ["trace.32766", "trace.32767", "trace.301"],
    ],
)
def test_files_of_a_set_are_read_oldest_first(order):
    assert list(in_order(sorted(order))) == order


def test_a_process_goes_on_from_one_rotated_log_into_the_next(tmp_path):
    (tmp_path / "audit.log.1").write_text(audit_record(1, number=2))
    (tmp_path / "audit.log").write_text(audit_record(9, number=3))
    result = run_events(tmp_path)
    assert brief(events(tmp_path)) == "501:open 501:close"
    assert result.stderr == "tercet: 7 event(s) may be missing: audit serial gap\n"
