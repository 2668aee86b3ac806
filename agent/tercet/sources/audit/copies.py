"""The journal can hold each record twice: from its own audit socket, and from the kernel log or the syslog plugin."""

from dataclasses import dataclass, field
from zlib import crc32

import numpy as np

from tercet.arrays import Ints
from tercet.sources.text.shapes import Matches

_NEAR = 256  # SYSCALL records


@dataclass(slots=True)
class Copies:
    # For each of the latest records: its checksum, and in the lowest bit whether it had a stamp. -1 once it is paired.
    recent: list[int] = field(default_factory=list)
    found: bool = False

    def among(self, matches: Matches, ends: Ints, origin: Ints) -> list[int]:
        """Of some SYSCALL records with a syslog header, those whose text came just before in the other form."""
        stamped = matches.has("typed")
        forms = set(np.flatnonzero(np.bincount(stamped)).tolist()) | {key & 1 for key in self.recent if key >= 0}
        first = 0 if len(forms) > 1 else max(len(stamped) - _NEAR, 0)
        records = zip(*(column[first:].tolist() for column in (matches.end(), ends, origin, stamped)), strict=True)
        copies = []
        for index, (start, end, host, has_stamp) in enumerate(records, first):
            key = crc32(matches.text.raw[start:end].partition(b" ARCH=")[0], host & 0xFFFFFFFF) << 1 | has_stamp
            if len(forms) > 1 and key ^ 1 in self.recent:
                self.recent[self.recent.index(key ^ 1)] = key = -1
                copies.append(index)
                self.found = True
            self.recent.append(key)
            del self.recent[:-_NEAR]
        return copies
