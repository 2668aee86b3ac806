import os

import pytest

from tests.support import tercet


def rules(*arguments):
    result = tercet("audit-rules", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return [line for line in result.stdout.splitlines() if line and not line.startswith("#")]


def test_both_word_sizes_of_the_real_file_are_recorded(tmp_path):
    (tmp_path / "server").write_bytes(b"\x7fELF")
    (tmp_path / "link").symlink_to("server")
    assert rules(tmp_path / "link", tmp_path / "server", "--arch", "arm64") == [
        f"-a always,exit -F arch=b64 -S all -F exe={tmp_path}/server -k tercet",
        f"-a always,exit -F arch=b32 -S all -F exe={tmp_path}/server -k tercet",
        "-a always,exit -F arch=b64 -S execve,execveat -k program-starts",
        "-a always,exit -F arch=b32 -S execve,execveat -k program-starts",
    ]


def test_a_script_runs_as_its_interpreter(tmp_path):
    (tmp_path / "job").write_text("#!/usr/bin/env -S A=b sh -e\n")
    expected = f"-a always,exit -F arch=b32 -S all -F exe={os.path.realpath('/bin/sh')} -k tercet"
    assert rules(tmp_path / "job", "--arch", "armv7l")[0] == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [("no-such-program", "is not on the PATH"), ("/tmp", "is not a program"), ("/opt/a\n-e 2", "cannot name")],
)
def test_what_cannot_be_a_rule_is_refused(name, message):
    result = tercet("audit-rules", name)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
