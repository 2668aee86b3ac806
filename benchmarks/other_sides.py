"""The plain Python loops that `tercet scan` is timed against: python other_sides.py strace|adfa PATH"""

import os
import re
import sys
from collections import Counter, defaultdict


def strace(path: str) -> int:
    """Only match pid, time and name, and append to per-pid lists."""
    match = re.compile(r"(\d+) +(\d+\.\d+) (\w+)\(").match
    calls = defaultdict(list)
    with open(path) as log:
        for line in log:
            if found := match(line):
                calls[found[1]].append(found[3])
    return sum(map(len, calls.values()))


def adfa(path: str) -> int:
    """Only split each file and count its trigrams."""
    trigrams = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with open(os.path.join(folder, name)) as trace:
                calls = trace.read().split()
            trigrams += len(Counter(zip(calls, calls[1:], calls[2:], strict=False)))
    return trigrams


if __name__ == "__main__":
    print({"strace": strace, "adfa": adfa}[sys.argv[1]](sys.argv[2]))
