"""Installing into a folder. tests/vm installs on a running system."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tercet.daemon.config import BaselineConfig, KernelConfig, load_config
from tercet.deploy.service import service_settings
from tercet.deploy.system import ACCESS, CONFIG, ENABLED, OLD_CONFIG, SHIPPED, UNIT
from tests.support import program, tercet


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def install(root, config=None):
    if config:
        root.with_name("given.yaml").write_text(config)
    return tercet("install", "--root", root, *(["-c", root.with_name("given.yaml")] if config else []), umask=0o077)


def files(root):
    return {path.relative_to(root) for path in root.rglob("*") if path.is_symlink() or path.is_file()}


def granted(root):
    return service_settings((root / ACCESS).read_text())


def test_the_shipped_config_and_its_examples(tmp_path):
    shipped = load_config(SHIPPED / "tercet.yaml")
    assert shipped.sources == (KernelConfig(("system.slice", "user.slice")),)
    assert (shipped.baseline, shipped.suppress) == (BaselineConfig(), ())
    text = re.sub(r"(?m)^( *)#(?=[-a-z])", r"\1", (SHIPPED / "tercet.yaml").read_text())
    (tmp_path / "all.yaml").write_text(text)
    whole = load_config(tmp_path / "all.yaml")
    assert (len(whole.sources), len(whole.outputs), len(whole.suppress)) == (3, 3, 1)
    assert set(re.findall(r"(?m)^(\w+):", text)) == vars(whole).keys() - {"path"}


def test_install_and_uninstall(root):
    result = install(root)
    assert (result.returncode, "commercial use is prohibited" in result.stdout) == (0, True), result.stderr
    assert f"ExecStart={sys.executable} -I -m tercet run" in (root / UNIT).read_text()
    assert (root / ENABLED).readlink() == "/" / UNIT
    assert ("AmbientCapabilities", "CAP_BPF CAP_PERFMON") in granted(root)
    assert all(path.stat().st_mode & 0o004 for path in (root / CONFIG, (root / CONFIG).parent))
    (root / "var/lib/tercet").mkdir(parents=True)
    (root / "var/lib/tercet/learned").touch()
    assert "--purge" in tercet("uninstall", "--root", root).stdout
    assert files(root) == {CONFIG, Path("var/lib/tercet/learned")}
    assert tercet("uninstall", "--purge", "--root", root).returncode == 0
    assert files(root) == set()


def test_the_operators_config_is_never_lost(root):
    mine = "sources: {format: strace, path: /srv/t}\nmodel: none\n"
    assert "commercial" not in install(root, mine).stdout
    assert (install(root).returncode, (root / CONFIG).read_text(), granted(root)) == (0, mine, [])
    for bad, message in ("modle: none", "line 1: unknown key"), ("model: none", "has no sources"):
        result = install(root, bad)
        assert (result.returncode, message in result.stderr, (root / CONFIG).read_text()) == (2, True, mine)
    assert install(root, "sources: {format: kernel}").returncode == 0
    assert (root / OLD_CONFIG).read_text() == mine


def test_folders_are_granted_as_the_service_will_read_them(root):
    config = "sources: {format: strace, path: t}\nstate_dir: /data/100% sure\nmetrics_file: /run/m/t.prom\n"
    install(root, config + "outputs: [{file: /var/log/tercet/a.jsonl}, {file: out/a}]")
    lines = (root / ACCESS).read_text().splitlines()[2:]
    assert lines == [
        *('ReadWritePaths="-/data/100%% sure"', "ReadWritePaths=-/etc/tercet/out", "RuntimeDirectory=m"),
        *("[Unit]", 'RequiresMountsFor="/data/100%% sure" /etc/tercet/out /run/m'),
    ]
    assert "Kept /data/100% sure" in tercet("uninstall", "--purge", "--root", root).stdout
    assert "control character" in install(root, config + 'outputs: {file: /a}\nruntime_dir: "/a\\nUser=root"').stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a file away")
@pytest.mark.parametrize(("group", "mode", "joined"), [(4, 0o640, True), (0, 0o640, False), (4, 0o600, False)])
def test_the_audit_log_is_read_through_its_group_alone(root, group, mode, joined):
    log = root / "var/log/audit/audit.log"
    log.parent.mkdir(parents=True)
    log.touch(mode)
    os.chown(log, 0, group)
    install(root, "sources: {format: audit, path: /var/log/audit/audit.log}")
    narrowed = [("TemporaryFileSystem", "/var/log:ro"), ("BindReadOnlyPaths", "-/var/log/audit")]
    assert granted(root) == [("SupplementaryGroups", "4"), *narrowed] * joined


def test_systemd_rates_the_unit_2_or_better(root):
    install(root)
    whole = root / "tercet.service"
    whole.write_text((root / UNIT).read_text() + (root / ACCESS).read_text())
    command = [program("systemd-analyze"), "security", "--offline=true", "--threshold=20", whole]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


def test_settings_are_read_as_systemd_reads_them():
    unit = (
        "[Unit]\nAfter=a\n[Service]\n# B=1\nA = 5%% \\\n; note\nmore\nB=\n[Install]\nC=1\n# /x.conf\n[Service]\nB=x=y"
    )
    assert service_settings(unit) == [("A", "5%  more"), ("B", ""), ("B", "x=y")]
