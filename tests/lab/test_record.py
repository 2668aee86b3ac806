import lzma
import subprocess
import sys

import pytest

from lab.catalog import CATALOG
from lab.distil import stretches
from lab.loads import ODD_KINDS
from lab.record import read_index
from tercet.sequences import read_sequences
from tests.support import ROOT, program

MARKS = {"shell": '"/bin/sh"', "dropped": '/.update"', "sweep": "getdents", "rewrite": '.log.new"'}
MARKS |= {"connections": "connect(", "user": "setresuid(", "spawns": '"/usr/bin/gzip"'}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    program("strace")
    program("/usr/bin/python3")
    folder = tmp_path_factory.mktemp("lab")
    command = [sys.executable, "-m", "lab.record", folder, "--only", "gateway", "--scale", "0.01"]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder, read_index(folder / "index.tsv")


def test_fresh_runs_have_other_loads_than_learning_runs(recorded):
    learn, fresh = ({row["load"] for row in recorded[1] if row["role"] == role} for role in ("learn", "fresh"))
    assert learn == {"idle", "ordinary", "busy", "restarted"}
    assert fresh and not fresh & learn


def test_the_index_counts_the_calls_that_the_agent_reads(recorded):
    folder, rows = recorded
    for row in rows:
        calls = [call for sequence in read_sequences([str(folder / row["file"])]) for call in sequence.calls]
        assert len(calls) == pytest.approx(int(row["calls"]), abs=5)


def test_each_odd_moment_lies_within_its_times_amid_ordinary_work(recorded):
    folder, rows = recorded
    odd = [row for row in rows if row["role"] == "odd"]
    assert [row["kind"] for row in odd] == list(ODD_KINDS)
    for row in odd:
        lines = (folder / row["file"]).read_text().splitlines()
        within = [
            at for at, line in enumerate(lines) if float(row["begin"]) <= float(line.split()[1]) <= float(row["end"])
        ]
        assert 1000 < within[0] < within[-1] < len(lines) - 1000
        assert any(MARKS[row["kind"]] in lines[at] for at in within)


def test_distilling_is_repeatable(recorded):
    folder, rows = recorded
    paths = [str(folder / row["file"]) for row in rows[:4]]
    assert stretches(paths) == stretches(paths) != []


def test_no_held_out_program_reaches_the_trainer():
    archive = str(ROOT / "trainer/tercet_trainer/edge/healthy.tar.xz")
    programs = {sequence.path.split("/")[-2] for sequence in read_sequences([archive])}
    assert programs == {program.name for program in CATALOG if program.split == "tuning"}


def test_only_the_compromised_demo_starts_a_shell():
    for name in ("learn", "healthy", "compromised"):
        log = lzma.decompress((ROOT / f"agent/tercet/demo/{name}.strace.xz").read_bytes())
        assert (b'execve("/bin/sh"' in log) == (name == "compromised")
