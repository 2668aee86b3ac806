"""Whether this process, with the rights that it has, could run the daemon. It changes no file."""

import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from tercet.alerts.ecs import Record, notice
from tercet.daemon.config import Config, LogConfig
from tercet.deploy.findings import Finding, user_name
from tercet.deploy.sources import HIDDEN_FIX, check_source
from tercet.deploy.system import is_hidden
from tercet.detectors.baseline import file
from tercet.detectors.classifier import load_classifier
from tercet.errors import TercetError
from tercet.outputs.targets import Target, open_output

_LOW_SPACE = 32 << 20
_OUTPUT_FIXES = {
    "socket": "start journald or a syslog daemon, or correct the path",
    "tls": "check the collector's address, that it listens, and the certificates; until then records wait in the spool",
}


def check_config(config: Config, as_service: bool, test_alert: bool) -> Iterator[Finding]:
    yield Finding("ok", "config", f"{config.path} is valid")
    for rule in config.suppress:
        if rule.has_expired(time.time()):
            yield Finding(
                "warn", "config", f"the suppression for {rule.program} has expired", "remove it, or extend it"
            )
    yield from _model(config, as_service)
    yield from _baseline(config, as_service)
    yield _state(config.state_dir, as_service)
    if config.runtime_dir != config.state_dir:
        yield _writable("runtime_dir", config.runtime_dir, as_service)
    if config.metrics_file:
        yield _writable("metrics_file", config.metrics_file.parent, as_service)
    if not config.sources:
        yield Finding("fail", "sources", "there are none, so nothing is watched", "add one, such as {format: kernel}")
    for source in config.sources:
        yield from check_source(source, as_service)
    alert = _test_alert() if test_alert else None
    for target in config.outputs:
        yield _output(target, alert, as_service)


def _model(config: Config, as_service: bool) -> Iterator[Finding]:
    remarks: list[str] = []
    try:
        classifier = load_classifier(config.model, config.accelerator, remarks.append)
    except TercetError as error:
        fix = "correct `model`, copy the bundle again, or reinstall Tercet"
        yield Finding("fail", "model", str(error), HIDDEN_FIX if as_service and is_hidden(config.model) else fix)
        return
    if classifier:
        yield Finding("ok", "model", f"{classifier.name} runs on {classifier.accelerator}")
        fix = "install the accelerator's driver, or set `accelerator: cpu`"
        yield from (Finding("warn", "model", remark, fix) for remark in remarks)
    elif remarks:
        fix = "install ai-edge-litert where it has a wheel, or use a baseline with `model: none`"
        yield Finding("warn" if config.baseline else "fail", "model", remarks[0], fix)
    else:
        yield Finding("ok", "model", "none, so the baseline works alone")


def _baseline(config: Config, as_service: bool) -> Iterator[Finding]:
    if config.baseline is None:
        yield Finding("ok", "baseline", "none, so the model works alone")
        return
    if not (path := config.baseline.path):
        yield Finding(
            "ok", "baseline", f"it is learned on this device, for {timedelta(seconds=config.baseline.learn_for)}"
        )
        return
    try:
        profiles = [profile for profile in file.load(path).profiles if profile.enforced]
    except TercetError as error:
        fix = f"copy a file from `tercet learn` there, and let the user {user_name()} read it"
        text = str(error).removeprefix("baseline ")
        yield Finding("fail", "baseline", text, HIDDEN_FIX if as_service and is_hidden(path) else fix)
        return
    scopes = {"process" if isinstance(s, LogConfig) and s.format == "audit" else "thread" for s in config.sources}
    if not profiles:
        yield Finding(
            "warn", "baseline", f"{path} saw no program enough to enforce it", "learn from a longer recording"
        )
    elif scopes and not any(profile.scope in scopes for profile in profiles):
        text = f"{path} was learned per {profiles[0].scope}, and the sources give calls per {scopes.pop()}"
        yield Finding(
            "fail", "baseline", text, "learn from an audit log for audit; from strace or a capture for the rest"
        )
    else:
        yield Finding("ok", "baseline", f"{path} enforces {len({profile.name for profile in profiles})} program(s)")


def _state(folder: Path, as_service: bool) -> Finding:
    finding = _writable("state_dir", folder, as_service)
    if finding.level != "ok" or not folder.is_dir():
        return finding
    if foreign := next((path for path in folder.rglob("*") if not os.access(path, os.R_OK) and path.exists()), None):
        fix = f"run `chown -R {user_name()}: {folder}`"
        return Finding("fail", "state_dir", f"the user {user_name()} may not read {foreign}", fix)
    if (free := shutil.disk_usage(folder).free) < _LOW_SPACE:
        return Finding("warn", "state_dir", f"the disk of {folder} has {free >> 20} MiB free", "make room on it")
    if folder.stat().st_mode & 0o007:
        return Finding("warn", "state_dir", f"{folder} is open to every user", f"run `chmod 700 {folder}`")
    return finding


def _writable(subject: str, folder: Path, as_service: bool) -> Finding:
    """A folder that is missing will be made."""
    if as_service and is_hidden(folder):
        return Finding("fail", subject, f"{folder} is hidden from the service", HIDDEN_FIX)
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not existing.is_dir():
        return Finding("fail", subject, f"{existing} is not a folder", "correct the path")
    if os.statvfs(existing).f_flag & os.ST_RDONLY:
        fix = "run `tercet install`, which grants the folders that the config names" if as_service else "choose another"
        return Finding("fail", subject, f"{existing} is read-only", fix)
    if not os.access(existing, os.W_OK | os.X_OK):
        fix = f"name a folder of its own, and run `install -d -o {user_name()} FOLDER` as root"
        return Finding("fail", subject, f"the user {user_name()} may not write in {existing}", fix)
    return Finding("ok", subject, f"{folder} can be written")


def _output(target: Target, alert: Record | None, as_service: bool) -> Finding:
    subject = f"output {target.name}"
    fix = _OUTPUT_FIXES.get(target.scheme, "check the address, and that the collector listens")
    if target.file:
        fix = f"give the user {user_name()} a file to write, or correct the path"
        if not os.path.exists(target.file):
            finding = _writable(subject, Path(target.file).parent, as_service)
        elif os.access(target.file, os.W_OK) and not os.path.isdir(target.file):
            finding = Finding("ok", subject, "can be written")
        else:
            finding = Finding("fail", subject, "cannot be written", fix)
        if finding.level != "ok" or not alert:
            return finding
    for path in filter(None, (target.ca_file, target.cert_file, target.key_file)):
        if os.path.exists(path) and not os.access(path, os.R_OK):
            fix = f"run `chgrp {user_name()} {path} && chmod 640 {path}`"
    try:
        with closing(open_output(target)) as output:
            if alert:
                output.send(alert)
    except TercetError as error:
        return Finding("fail", subject, str(error).removeprefix(f"{subject}: "), fix)
    if alert:
        return Finding("ok", subject, f"sent the test alert {alert['event']['id']}")
    unsure = "the address resolves; only --test-alert can show that it listens"
    return Finding("ok", subject, unsure if target.scheme == "udp" else "takes a connection")


def _test_alert() -> Record:
    record = notice("test", "This is a test alert from `tercet doctor`", severity=1, detector="test")
    record["event"] |= {"kind": "alert", "id": os.urandom(8).hex()}
    return record | {"host": {"name": socket.gethostname()}}
