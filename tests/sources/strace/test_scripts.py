import subprocess
import sys

import pytest

from tests.sources.logs import events
from tests.story import Story, batches
from tests.support import program

TREE = "/opt/company/product/release-two"


@pytest.mark.parametrize("interpreter", [sys.executable, "sh", "bash", "perl"])
@pytest.mark.parametrize("relative", [False, True])
def test_a_script_that_strace_cut_short_has_its_whole_path(tmp_path, interpreter, relative):
    script = tmp_path / "a-folder-whose-name-is-longer-than-strace-prints" / "service"
    script.parent.mkdir()
    script.write_text("# nothing to do\n")
    given = str(script.relative_to(tmp_path) if relative else script)
    subprocess.run([program("strace"), "-fttt", "-o", "log", program(interpreter), given], cwd=tmp_path, check=True)
    assert {event.get("script") for event in events(tmp_path / "log")} == {given}


@pytest.mark.parametrize("step", [1, 50, 10_000])
def test_the_interpreter_s_own_files_and_other_tasks_do_not_name_it(step):
    story = Story()
    for pid in 7, 8:
        story.line(pid, f'execve("/usr/bin/python3", ["python3", "{TREE}"...], 0x7ffd /* 3 vars */) = 0')
    for pid, name, rest in [
        (7, "venv/pyvenv.cfg", "O_RDONLY) = 3"),
        (7, "venv/lib/python3.11/site-packages/six.py", "O_RDONLY) = 3"),
        (7, "bin", "O_RDONLY|O_DIRECTORY) = 3"),
        (7, "bin/missing", "O_RDONLY) = -1 ENOENT (No such file or directory)"),
        (9, "bin/other.py", "O_RDONLY) = 3"),
        (7, "bin/meter.py", "O_RDONLY <unfinished ...>"),
        (7, "bin/data", "O_RDONLY) = 3"),
    ]:
        story.line(pid, f'openat(AT_FDCWD, "{TREE}/{name}", {rest}')
    story.line(8, 'execve("/bin/cat", ["cat"], 0x7ffd /* 3 vars */) = 0')
    story.line(8, f'openat(AT_FDCWD, "{TREE}/bin/data", O_RDONLY) = 3')
    text = story.take()
    marks = [mark for batch in batches(text, range(step, len(text), step)) for mark in batch.marks]
    started = [mark.program.name for mark in marks if getattr(mark, "program", None)]
    assert started == [f"{TREE}/bin/meter.py", f"{TREE}...", "/bin/cat"]
