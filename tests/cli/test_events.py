import json
import subprocess

from tests.sources.logs import events_in
from tests.sources.simulation import audit_record
from tests.support import TERCET, tercet


def test_a_line_has_what_is_known_of_its_call():
    result = tercet("events", "-", input=f"node=gw {audit_record(number=257, time=1_700_000_000_050_000)}")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == {
        "task": 501,
        "program": "/opt/demo",
        "host": "gw",
        "syscall": "openat",
        "token": "open",
        "time": 1700000000.05,
    }


def test_a_name_reaches_the_output_as_text():
    log = r'7 execve("/\33[2J\n\"\377\177", ["x"], 0) = 0'
    assert events_in(log)[0]["program"] == '/\x1b[2J\n"\\xff\x7f'
    assert tercet("events", "-", input=log).stdout.removesuffix("\n").isprintable()


def test_a_missing_file_is_an_error_and_the_others_are_read(tmp_path):
    result = tercet("events", tmp_path / "absent", "-", input="5 3")
    assert (result.returncode, result.stdout.count("\n")) == (2, 2)
    assert result.stderr == f"tercet: {tmp_path / 'absent'}: No such file or directory\n"


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "trace").write_text("5 3 6 " * 100_000)
    with subprocess.Popen([*TERCET, "events", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["syscall"] == "open"
        process.stdout.close()
        assert process.stderr.read() == b""
