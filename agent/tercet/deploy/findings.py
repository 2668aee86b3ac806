"""What a check found."""

import os
import pwd
from typing import Literal, NamedTuple

from tercet.printable import printable


class Finding(NamedTuple):
    level: Literal["ok", "warn", "fail"]
    subject: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        line = printable(f"{self.level.upper() if self.fix else self.level:<5} {self.subject}: {self.text}")
        return f"{line}\n      fix: {printable(self.fix)}" if self.fix else line


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())
