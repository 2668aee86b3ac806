"""Memory and time of loading CSE-CIC-IDS2018, on generated day files with the real ones' layout and faults."""

import resource
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from tercet_trainer.datasets.cic import LAYOUT, load_cic_ids2018
from tercet_trainer.experiment import divide
from tercet_trainer.plan import plan
from tercet_trainer.problem import pose
from tercet_trainer.recipe import load_recipe

FLOWS = 16_200_000
DAY_SHARES = (0.49, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.03)  # the first day has four more columns
LABELS = ("Benign",) * 10 + ("Bot", "DDOS attack-HOIC")
PATTERNS = 6000


def write_days(folder: Path, flows: int) -> None:
    """Every flow has its own duration, so that none is a duplicate."""
    random = np.random.default_rng(0)
    endings = []
    for pattern in range(PATTERNS):
        kind = pattern % len(LABELS)
        numbers = random.lognormal(4 + kind // 10, 2, len(LAYOUT.columns) - 3) * (np.arange(75) % 3 > 0)
        cells = [f"{number:.7g}" for number in numbers]
        cells[12] = {0: "Infinity", 1: "NaN"}.get(pattern % 251, cells[12])
        endings.append(f"{','.join(cells)},{LABELS[kind]}\n")
    header = ",".join([*LAYOUT.columns[:2], "Timestamp", *LAYOUT.columns[2:], "Label"]) + "\n"
    written = 0
    for day, share in enumerate(DAY_SHARES):
        with (folder / f"day-{day}.csv").open("w") as file:
            for row in range(round(flows * share)):
                if row % 40_000 == 0:
                    file.write(header if day else f"Flow ID,Src IP,Src Port,Dst IP,{header}")
                if day == 0:
                    file.write(f"192.0.2.1-192.0.2.9-{row}-80-6,192.0.2.1,{row % 65536},192.0.2.9,")
                file.write(f"80,6,20/02/2018 08:{row % 60:02}:07,{written},{endings[written % PATTERNS]}")
                written += 1


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


@click.command(help=__doc__)
@click.option("--share", default=0.1, show_default=True, help="Of the dataset's 16.2 million flows.")
def main(share: float) -> None:
    recipe, entries = plan(*load_recipe("cic-ids2018-paper"))
    with tempfile.TemporaryDirectory() as folder:
        write_days(Path(folder), round(FLOWS * share))
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e9
        idle, started = peak_gigabytes(), time.process_time()
        dataset = load_cic_ids2018(Path(folder))
    print(f"{len(dataset.labels):,} flows from {size:.2f} GB of CSV; the libraries alone take {idle:.2f} GB")
    print(f"loaded: peak {peak_gigabytes():.2f} GB, {time.process_time() - started:.0f} CPU s")
    print(f"  in proportion, all flows would take {idle + (peak_gigabytes() - idle) / share:.1f} GB")
    problem = pose(dataset, entries[0].task, divide(dataset, recipe, 0)[0], 0, None)
    problem.prepared(entries[0].spec.prepare)  # type: ignore[union-attr]
    print(f"cleaned, split and prepared: peak {peak_gigabytes():.2f} GB, {time.process_time() - started:.0f} CPU s")


if __name__ == "__main__":
    main()
