"""What a task is running."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_SHELLS = frozenset({"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish", "hush", "rbash"})
_WRAPPERS = frozenset(
    {"env", "nice", "ionice", "chrt", "taskset", "timeout", "nohup", "setsid", "stdbuf", "flock", "setpriv", "time"}
)
_MULTICALL = frozenset({"busybox", "toybox", "coreutils"})


class _Options(NamedTuple):
    """How an interpreter's command line leads to its script."""

    inline: str  # short options after which there is no script file
    valued: str  # short options that take a value
    naming: str = ""  # short options whose value names the code to run
    long_valued: tuple[str, ...] = ()


_SHELL_OPTIONS = _Options("cs", "oO", long_valued=("--rcfile", "--init-file"))
_INTERPRETERS = {
    "python": _Options("c", "WX", "m"),
    "pypy": _Options("c", "WX", "m"),
    "perl": _Options("eE", "IMm"),
    "ruby": _Options("e", "IrCE"),
    "node": _Options("ep", "rC", long_valued=("--require", "--import", "--loader", "--title")),
    "php": _Options("rS", "cdzt", "f"),
    "lua": _Options("e", "l"),
    "luajit": _Options("e", "l"),
    "tclsh": _Options("", ""),
    **dict.fromkeys(_SHELLS, _SHELL_OPTIONS),
}
_INTERPRETERS["nodejs"] = _INTERPRETERS["node"]
_JAVA_VALUED = ("-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-opens", "--add-exports")
_VERSION_SUFFIX = re.compile(r"[-\d.]+$")


class Program(NamedTuple):
    """An executable, with its script if it is an interpreter. It holds no other argument."""

    executable: str
    script: str = ""
    invoked: str = ""  # the path given to execve, where the source also knows the resolved one
    inline: bool = False  # an interpreter that was given its code on the command line, as in `sh -c`
    build: str = ""  # changes when the file is replaced; empty where the source cannot tell

    @property
    def name(self) -> str:
        """The path that a person knows the program by."""
        return self.script or self.invoked or self.executable

    @property
    def is_shell(self) -> bool:
        """A shell that runs no script file."""
        return not self.script and stem(self.name) in _SHELLS

    @property
    def is_go_between(self) -> bool:
        """It runs whatever it is told to, as `sh -c` and `timeout` do, so its caller answers for that."""
        return self.is_shell if self.inline else stem(self.name) in _WRAPPERS


@lru_cache(maxsize=1024)
def stem(path: str) -> str:
    """A file name without folder or version: `python` for /usr/bin/python3.11."""
    return _VERSION_SUFFIX.sub("", posixpath.basename(path))


@lru_cache(maxsize=1024)
def is_interpreter(path: str) -> bool:
    return stem(path) in _INTERPRETERS or stem(path) == "java"


def is_same_interpreter(one: str, other: str) -> bool:
    """As `sh` and /usr/bin/dash are."""
    known = is_interpreter(one) and is_interpreter(other)
    return known and _INTERPRETERS.get(stem(one)) is _INTERPRETERS.get(stem(other))


def arguments_needed(invoked: str, resolved: str = "") -> int:
    """How much of the command line `identify` can use."""
    if is_interpreter(resolved or invoked) or stem(resolved) in _MULTICALL:
        return 24
    return 3 if resolved and invoked and resolved != invoked else 0


def identify(invoked: str, argv: Sequence[str], resolved: str = "", build: str = "") -> Program:
    """The program that an execve of `invoked` started. `resolved` is the process's executable, where known.

    For a `#!` file, `argv` may be as the caller gave it or as the kernel rewrote it.
    """
    executable = resolved or invoked
    if stem(executable) in _MULTICALL and invoked:
        executable = argv[0] if invoked in argv[1:3] and is_interpreter(argv[0]) else invoked
    if invoked == executable or invoked.startswith(("/proc/", "/dev/fd/")):
        invoked = ""
    if invoked and invoked in argv[1:3] and argv[0] != invoked:
        return Program(executable, posixpath.normpath(invoked), build=build)
    script, inline = _script(stem(executable), argv[1:])
    return Program(executable, script and posixpath.normpath(script), "" if script else invoked, inline, build)


def _script(interpreter: str, arguments: Sequence[str]) -> tuple[str, bool]:
    """The script that the arguments name, and whether they hold the code itself instead."""
    words = iter(arguments)
    if interpreter == "java":
        for word in words:
            if word in _JAVA_VALUED:
                next(words, "")
            elif not word.startswith(("-", "@")):
                return word, False
        return "", False
    options = _INTERPRETERS.get(interpreter)
    if options is None:
        return "", False
    for word in words:
        if word == "-":
            break
        if word.startswith(("--eval", "--print", "--command")):
            return "", True
        if word in options.long_valued:
            next(words, "")
        elif not word.startswith(("-", "+")):
            return word, False
        elif not word.startswith("--"):
            for position, letter in enumerate(word[1:], 2):
                if letter in options.inline:
                    return "", True
                if letter in options.naming + options.valued:
                    value = word[position:] or next(words, "")
                    if letter in options.naming:
                        return value, False
                    break
    return "", False
