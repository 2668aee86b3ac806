"""`tercet audit-rules`"""

import os
import platform
import re
import shutil

import click

from tercet.errors import TercetError
from tercet.programs import is_interpreter
from tercet.sources.audit.reader import RULE_KEY
from tercet.syscalls.calls import architecture

_HEADING = """\
# Audit rules that record every call of the programs below, for Tercet.
# Save them as /etc/audit/rules.d/70-tercet.rules and run `augenrules --load`.
# Each call costs about 600 bytes of log, and a busy program can run five times slower.
# If `auditctl -l` shows `-a never,task`, remove that rule and restart the programs: it hides them from these rules.
"""
_KEY_OF_STARTS = "program-starts"
# The word sizes that a kernel of each architecture can run, as auditctl knows them.
_WORD_SIZES = dict.fromkeys(("x86_64", "aarch64", "ppc64", "s390x"), ("b64", "b32")) | {"riscv64": ("b64",)}
_FITS_A_RULE = re.compile(r"[!-~\xa1-\ud7ff]+")  # auditctl splits a rule at blanks, and has no quoting


@click.command("audit-rules")
@click.argument("programs", metavar="PROGRAM...", nargs=-1, required=True)
@click.option("--arch", metavar="ARCH", help="The device's architecture.  [default: this machine's]")
def command(programs: tuple[str, ...], arch: str | None) -> None:
    """Print audit rules that record every call of some programs. This changes nothing.

    A PROGRAM is a name on the PATH, or a path. One that is not on this machine is taken as it is written.
    """
    sizes = _WORD_SIZES.get(architecture(arch or platform.machine()), ("b32",))
    executables = list(dict.fromkeys(map(_executable, programs)))
    click.echo(_HEADING, nl=False)
    for path in executables:
        click.echo()
        if not os.path.exists(path):
            click.echo(f"# {path} is not on this machine. On the device it must be the file itself, not a link to it.")
        if is_interpreter(path):
            click.echo(f"# This records every script that {path} runs. If that includes Tercet, it would log its own")
            click.echo("# reads of the log: add `-F uid=USER` with the user that the script runs as.")
        for size in sizes:
            click.echo(f"-a always,exit -F arch={size} -S all -F exe={path} -k {RULE_KEY}")
    click.echo("\n# What those programs start. Without these, a child is lost from sight at its execve.")
    for size in sizes:
        click.echo(f"-a always,exit -F arch={size} -S execve,execveat -k {_KEY_OF_STARTS}")


def _executable(program: str) -> str:
    """What the kernel will call the program: links are resolved, and a script runs as its interpreter."""
    found = program if "/" in program else shutil.which(program, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if found is None:
        raise TercetError(f"{program} is not on the PATH; give its full path")
    if os.path.isdir(found) or not (os.path.isfile(found) or os.path.isabs(found)):
        raise TercetError(f"{program} is not a program")
    path = os.path.realpath(found) if os.path.exists(found) else found
    if interpreter := _interpreter(path):
        path = os.path.realpath(shutil.which(interpreter) or interpreter)
    if not _FITS_A_RULE.fullmatch(path):
        raise TercetError(f"an audit rule cannot name {path!r}, which has a blank or a control character in it")
    return path


def _interpreter(path: str) -> str | None:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        first = file.readline(256)
    words = os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []
    if words and os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return next(iter(words), None)
