import subprocess
import sys
from pathlib import Path

import pytest

from tercet.batch import Origins
from tercet.errors import TercetError
from tercet.sources.kernel import KernelSource, checks, libbpf
from tercet.sources.kernel.cgroups import Selection
from tercet.sources.kernel.records import call_of
from tercet.syscalls.calls import name_of
from tests.support import program

ROOT = Path("/sys/fs/cgroup/unified")


def test_a_working_source_has_no_problems(cgroup):
    assert checks.problems([], [cgroup]) == []
    assert checks.presence([], [cgroup, cgroup / "typo"]) == ([str(cgroup)], [f"{cgroup}/typo"])


@pytest.mark.parametrize("lacking", ["BTF", "libbpf", "cgroup v2", "lockdown", "too old", "64-bit"])
def test_each_missing_part_is_named_with_the_alternative(cgroup, tmp_path, monkeypatch, lacking):
    (tmp_path / "lockdown").write_text("none integrity [confidentiality]\n")
    monkeypatch.setattr(
        *{
            "BTF": (checks, "_BTF", tmp_path / "none"),
            "libbpf": (libbpf, "LIBRARY", "libbpf.so.99"),
            "cgroup v2": (checks, "mount", lambda: None),
            "lockdown": (checks, "_LOCKDOWN", tmp_path / "lockdown"),
            "too old": (checks.platform, "release", lambda: "5.10.0-9-arm64"),
            "64-bit": (checks.platform, "machine", lambda: "armv7l"),
        }[lacking]
    )
    ((what, fix),) = checks.problems([], [cgroup])
    assert lacking in what
    assert "format: audit" in fix
    with pytest.raises(TercetError, match=lacking):
        KernelSource(Origins(), [], [cgroup])


@pytest.mark.parametrize(("held", "verdict"), [("+bpf,+perfmon", "[]"), ("+bpf", "lacks CAP_PERFMON")])
def test_two_capabilities_are_enough(cgroup, held, verdict):
    code = f"""if True:
        from tercet.batch import Origins
        from tercet.sources.kernel import KernelSource, checks
        print(found := checks.problems([], ["{cgroup}"]))
        found or KernelSource(Origins(), [], ["{cgroup}"])"""
    command = [program("setpriv"), f"--bounding-set=-all,{held}", sys.executable, "-c", code]
    assert verdict in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_names_as_people_type_them():
    selection = Selection(ROOT, ["redis", "redis.service", "a@1.service"], ["a/b/", "/a/b", f"{ROOT}//a/./b"])
    assert selection.names == ["redis.service", "a@1.service", f"{ROOT}/a/b"]


@pytest.mark.parametrize(
    ("units", "cgroups", "cause"),
    [
        ([], [], "needs `units` or `cgroups`"),
        (["backup.timer"], [], "name the service"),
        (["getty@.service"], [], "name their slice"),
        (["redis*"], [], "not the name of one unit"),
        ([], ["/sys/fs/cgroup/memory/a"], "not under the cgroup v2 mount"),
        ([], ["../a"], "not under the cgroup v2 mount"),
        ([], [""], "not under the cgroup v2 mount"),
        ([], ["a/" * 16], "levels deep"),
        ([f"u{number}" for number in range(600)], [], "too many"),
    ],
)
def test_bad_selections(units, cgroups, cause):
    with pytest.raises(TercetError, match=cause):
        Selection(ROOT, units, cgroups).rules()


def test_arm_codes():
    codes = (63, 1024 + 3, 3072 + 512 + 5)
    assert [name_of(call_of(code, "aarch64")) for code in codes] == ["read", "read", "set_tls"]
