"""strace cuts an argument at 32 characters, but never a path. So a cut script is named by the line that opens it."""

import re

import numpy as np

from tercet.batch import Exec, Exit, Mark
from tercet.sources.strace import grammar
from tercet.sources.strace.grammar import CALL, CUT, Columns
from tercet.sources.text.lines import Lines
from tercet.syscalls.calls import TOKEN_OF
from tercet.syscalls.vocabulary import token_of

SCRIPT_WAIT = 8192  # lines for which calls are held back
_OPEN = token_of("open")
# What an interpreter opens before its script, and may find in the same tree.
_INTERPRETER_S_OWN = re.compile(r"/lib(64)?/(python|perl|ruby|php)|/node_modules/|(\.so[\d.]*|\.cfg|\.ini|\.json|pth)$")
_NO_SCRIPT = re.compile(rb"O_DIRECTORY|O_WRONLY|O_RDWR|\) += -1 ")


class CutScripts:
    def __init__(self) -> None:
        self.waiting: dict[int, Exec] = {}  # by task; the reader holds these marks back

    def read(self, lines: Lines, columns: Columns, new_marks: list[Mark]) -> None:
        for mark in new_marks:
            if self.waiting and isinstance(mark, Exec | Exit) and (earlier := self.waiting.pop(mark.task, None)):
                _complete(earlier, lines, columns, mark.at // 2)
            if type(mark) is Exec and mark.program.script.endswith(CUT):
                self.waiting[mark.task] = mark
        end = lines.first + len(lines)
        for task, mark in list(self.waiting.items()):
            if _complete(mark, lines, columns, end) or end > mark.at // 2 + SCRIPT_WAIT:
                del self.waiting[task]


def _complete(mark: Exec, lines: Lines, columns: Columns, end: int) -> bool:
    beginning, line = mark.program.script.removesuffix(CUT), mark.at // 2
    if _INTERPRETER_S_OWN.search(beginning):
        return True
    span = slice(max(line - lines.first, 0), max(min(end, line + SCRIPT_WAIT) - lines.first, 0))
    rows = span.start + np.flatnonzero((columns.task[span] == mark.task) & (columns.kind[span] == CALL))
    for row in rows[TOKEN_OF[columns.call[rows]] == _OPEN].tolist():
        body = lines.text.raw[columns.body[row] : lines.ends[row]]
        path = grammar.first_string(body)
        if beginning in path and not _INTERPRETER_S_OWN.search(path) and not _NO_SCRIPT.search(body):
            mark.program = mark.program._replace(script=path[path.index(beginning) :])
            return True
    return False
