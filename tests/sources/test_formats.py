import pytest

from tercet.errors import TercetError
from tercet.sources.formats import Reading, recognise
from tests.sources.logs import brief, events_in, run_events
from tests.sources.simulation import audit_record, stamp


@pytest.mark.parametrize(
    "text",
    [
        b"Notes on the open and close of each shift\n",
        b"int main() {\n  close(3);\n  exit(0);\n}\n",
        b"0,tcp,http,SF,181,5450,0,0,0,0,0,1,0.00,0.00,normal.\n",
        b"31337\n",
        b"1700000000 1700000060 1700000120\n",
        b"#define __NR_io_setup 0\n__SC_COMP(__NR_io_setup, sys_io_setup, compat_sys_io_setup)\n",
        b"Nov 14 22:13:20 gw sshd[77]: Accepted publickey for pi\n",
        b"\x7fELF\2\1\1\0\0\0 5 3 6",
    ],
)
def test_other_files_are_not_taken_for_traces(text):
    assert recognise(text) is None


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"", [], "the file is empty"),
        (b"hello\n", [], "unknown format: expected an ADFA-LD trace, a strace or audit log, or a capture"),
        (b"7 close(3) = 0\n", ["--format", "audit"], "this is in the format strace, not audit"),
        (
            b"7 close(3) = 0\r7 close(4) = 0\r",
            [],
            "its lines end with a carriage return alone; convert them to line feeds",
        ),
        ("7 close(3) = 0\n".encode("utf-16"), [], "this is UTF-16 text; save it as UTF-8"),
    ],
)
def test_what_cannot_be_read_gets_one_line(content, arguments, message):
    result = run_events("-", *arguments, input=content)
    assert (result.exit_code, result.stdout, result.stderr) == (2, "", f"tercet: -: {message}\n")


def test_a_folder_with_nothing_to_read_is_an_error(tmp_path):
    (tmp_path / "README").write_text("hello\n")
    with pytest.raises(TercetError, match="no file in it is a trace or a log"):
        list(Reading().batches([str(tmp_path)]))


def test_a_log_with_no_calls_prints_nothing():
    assert events_in(f"type=SERVICE_START {stamp(1)} pid=1 msg='unit=cron res=success'\n") == []


def test_records_that_come_late_in_a_system_log_are_found():
    log = "Nov 14 22:13:20 gw sshd[77]: Accepted publickey for pi\n" * 9000 + "Nov 14 22:13:20 gw audispd: "
    assert brief(events_in(log + audit_record())) == "501:read"
