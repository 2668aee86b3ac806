import pytest

from tercet.programs import Program, identify


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("/usr/bin/python3.11 -u -X dev ./app.py --secret x", "app.py"),
        ("/usr/bin/python3 -um http.server", "http.server"),
        ("/bin/bash -eo pipefail /opt/job", "/opt/job"),
        ("/usr/bin/perl -Ilib meter.pl", "meter.pl"),
        ("/usr/bin/node --require trace server.js", "server.js"),
        ("/usr/bin/java -Xmx64m -cp lib -jar relay.jar", "relay.jar"),
        ("/usr/bin/python3 - x", ""),
        ("/usr/bin/curl example.py", ""),
    ],
)
def test_an_interpreter_is_known_by_its_script(command, script):
    argv = command.split()
    assert identify(argv[0], argv) == Program(argv[0], script)


def test_code_on_the_command_line_is_never_kept():
    shell = identify("/bin/sh", ["sh", "-ec", "echo secret"], "/usr/bin/dash")
    assert shell == Program("/usr/bin/dash", "", "/bin/sh", inline=True)
    assert shell.is_shell and shell.is_go_between


@pytest.mark.parametrize("exe", ["/usr/bin/dash", "/usr/bin/gawk"])
def test_a_file_with_a_first_line_that_names_its_interpreter(exe):
    assert identify("/opt/job", [exe, "-f", "/opt/job"], exe)[:2] == (exe, "/opt/job")


def test_an_applet_is_known_by_the_name_it_was_started_by():
    assert identify("/bin/wget", ["wget", "x"], "/bin/busybox") == Program("/bin/wget")
