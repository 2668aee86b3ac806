"""Keep what the trainer needs of the lab's healthy tuning programs: `python -m lab.distil FOLDER ARCHIVE`."""

import io
import random
import tarfile
from collections import defaultdict
from pathlib import Path

import click

from lab.record import read_index
from tercet.detectors.bundle import LONGEST_WINDOW
from tercet.sequences import read_sequences
from tercet.syscalls.vocabulary import TOKENS
from tercet.windows.sliding import cut

STRETCHES = 300  # of each program


def stretches(paths: list[str]) -> list[bytes]:
    """A sample in which a rare mix of calls has the same chance as the one that a program repeats all day."""
    by_mix = defaultdict(set)
    for sequence in read_sequences(paths):
        for window in cut(sequence.tokens, LONGEST_WINDOW, LONGEST_WINDOW // 2):
            calls = window.tobytes().lstrip(b"\0")
            by_mix[frozenset(calls)].add(calls)
    chance = random.Random(0)
    ranked = [
        (rank, chance.random(), calls)
        for alike in by_mix.values()
        for rank, calls in enumerate(chance.sample(sorted(alike), len(alike)))
    ]
    return sorted(calls for _, _, calls in sorted(ranked)[:STRETCHES])


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, exists=True, path_type=Path))
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
def main(folder: Path, archive: Path) -> None:
    """Write stretches of the healthy tuning recordings in FOLDER to ARCHIVE (.tar.xz), as traces of token names."""
    paths = defaultdict(list)
    for row in read_index(folder / "index.tsv"):
        if (row["split"], row["kind"]) == ("tuning", "healthy"):
            paths[row["program"]].append(str(folder / row["file"]))
    with tarfile.open(archive, "w:xz") as tar:
        for program in sorted(paths):
            for number, calls in enumerate(stretches(paths[program])):
                text = " ".join(TOKENS[token] for token in calls).encode() + b"\n"
                member = tarfile.TarInfo(f"{program}/{number}.txt")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text))


if __name__ == "__main__":
    main()
