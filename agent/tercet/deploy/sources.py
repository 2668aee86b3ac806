"""Whether each source would show the daemon any calls."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tercet.daemon.config import STANDARD_INPUT, KernelConfig, LogConfig
from tercet.deploy.access import fixed_folder
from tercet.deploy.findings import Finding, user_name
from tercet.deploy.system import NAME, is_hidden
from tercet.sources.formats import recognise
from tercet.sources.kernel import checks

_SAMPLE = 1 << 18
_AUDITD_CONF = Path("/etc/audit/auditd.conf")
_GET_RULES = "print rules with `tercet audit-rules PROGRAM...`, and load them as its output says"
HIDDEN_FIX = "the service cannot see home or temporary folders; move it, for example under /var/lib or /opt"


def subject_of(source: LogConfig | KernelConfig) -> str:
    return f"source {source.path if isinstance(source, LogConfig) else 'kernel'}"


def check_source(source: LogConfig | KernelConfig, as_service: bool) -> Iterator[Finding]:
    yield from _kernel(source) if isinstance(source, KernelConfig) else [_log(source, as_service)]


def _kernel(source: KernelConfig) -> Iterator[Finding]:
    subject = subject_of(source)
    if problems := checks.problems(source.units, source.cgroups):
        yield from (Finding("fail", subject, *problem) for problem in problems)
        return
    present, absent = checks.presence(source.units, source.cgroups)
    if present:
        yield Finding("ok", subject, f"can capture {', '.join(present)}")
    fix = "check the name with `systemd-cgls`; it is watched as soon as it starts"
    yield from (Finding("warn" if present else "fail", subject, f"{name} is not running", fix) for name in absent)


def _log(source: LogConfig, as_service: bool) -> Finding:
    subject = subject_of(source)
    if source.path == STANDARD_INPUT:
        if as_service:
            return Finding("fail", subject, "a service has no standard input", "name a file or a FIFO")
        return Finding("ok", subject, "standard input is read when the daemon runs")
    if as_service and is_hidden(source.path):
        return Finding("fail", subject, "it is hidden from the service", HIDDEN_FIX)
    try:
        os.listdir(fixed_folder(source.path))  # rotated files are found by listing
        files = sorted(glob.glob(source.path), key=os.path.getmtime)
        samples = [_sample(file) for file in files]
    except PermissionError as error:
        return Finding("fail", subject, f"the user {user_name()} may not read {error.filename}", _read_fix(source))
    except OSError as error:
        fix = "correct the path" + ", or install auditd" * (source.format == "audit")
        return Finding("fail", subject, f"{error.filename}: {error.strerror}", fix)
    if not files:
        return Finding("warn", subject, "no such file yet", "check the path; it is read as soon as it appears")
    if not samples[-1].strip():
        return Finding("ok", subject, "can be read; it holds nothing yet")
    found = recognise(samples[-1])
    if found is None:
        return Finding(
            "warn", subject, f"no recent line of {files[-1]} is in the format {source.format}", "check the path"
        )
    if found != source.format:
        return Finding("fail", subject, f"{files[-1]} is in the format {found}", "correct `format` or `path`")
    if found == "audit" and not re.search(rb"type=(SYSCALL|1300)\b", samples[-1]):
        return Finding("warn", subject, "none of its recent records is a system call", _GET_RULES)
    return Finding("ok", subject, f"can be read, and is in the format {found}")


def _sample(file: str) -> bytes:
    """The end of a log. A FIFO is not opened, since its writer would take us for the daemon."""
    if Path(file).is_fifo():
        if not os.access(file, os.R_OK):
            raise PermissionError(0, "", file)
        return b""
    with open(file, "rb") as stream:
        stream.seek(max(os.fstat(stream.fileno()).st_size - _SAMPLE, 0))
        return stream.read(_SAMPLE)


def _read_fix(source: LogConfig) -> str:
    if source.format == "audit":
        return f"set `log_group = {NAME}` in {_AUDITD_CONF}, run `service auditd restart`, and then `tercet install`"
    folder = fixed_folder(source.path)
    return f"run `setfacl -R -m u:{user_name()}:rX,d:u:{user_name()}:rX {folder}`"


def check_audit_rules(source: LogConfig | KernelConfig) -> Iterator[Finding]:
    """For the log of this machine's own auditd. Only root may ask the kernel, and nothing is changed."""
    if not isinstance(source, LogConfig) or source.format != "audit" or _auditd_log() not in glob.glob(source.path):
        return
    auditctl = shutil.which("auditctl", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    answers = [subprocess.run([auditctl, ask], capture_output=True, text=True) for ask in ("-s", "-l") if auditctl]
    if not answers or any(answer.returncode for answer in answers):
        yield Finding("warn", subject_of(source), "the audit rules were not checked", "run this as root, with auditctl")
    else:
        yield judge_audit_rules(subject_of(source), answers[0].stdout, answers[1].stdout)


def judge_audit_rules(subject: str, status: str, rules: str) -> Finding:
    """From the output of `auditctl -s` and `auditctl -l`."""
    if re.search(r"(?m)^enabled 0$", status):
        return Finding("fail", subject, "auditing is switched off", "run `auditctl -e 1`")
    if re.search(r"(?m)^pid 0$", status):
        return Finding("fail", subject, "auditd is not running", "run `systemctl enable --now auditd`")
    if re.search(r"(?m)^-a never,task$", rules):
        fix = "remove it from /etc/audit/rules.d, run `augenrules --load`, and restart the watched programs"
        return Finding("fail", subject, "the audit rule `-a never,task` hides every call", fix)
    calls = re.findall(r"(?m)^-a always,exit .*?-S (\S+)(.*)", rules)
    whole = [fields for names, fields in calls if names == "all" and not re.search(r"-F (path|dir|perm)=", fields)]
    if whole:
        programs = sorted(set(re.findall(r"-F exe=(\S+)", " ".join(whole))))
        return Finding("ok", subject, f"audit rules record every call of {', '.join(programs) or 'some processes'}")
    if any("execve" in names for names, _ in calls):
        return Finding("warn", subject, "audit rules record only which programs start, not their calls", _GET_RULES)
    return Finding("fail", subject, "no audit rule records a program's calls", _GET_RULES)


def _auditd_log() -> str:
    with suppress(OSError):
        if setting := re.search(r"(?m)^\s*log_file\s*=\s*(\S+)", _AUDITD_CONF.read_text(errors="replace")):
            return setting[1]
    return "/var/log/audit/audit.log"
