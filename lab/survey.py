"""Record everyday uses of many programs, to train and test the classifier's silence: `python -m lab.survey FOLDER`."""

from pathlib import Path

import click
import yaml

from lab.runs import free_port
from lab.tracer import Trace, prepare

SCRIPTS: dict[str, dict[str, str]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
SUFFIX = ".strace"
_FILES = 120
_SECONDS = 180
_NOT_FOUND = ": not found"


def recordings(folder: Path, split: str) -> dict[str, Path]:
    return {name: path for name in SCRIPTS[split] if (path := folder / "survey" / f"{name}{SUFFIX}").exists()}


def record(path: Path, name: str, script: str) -> Trace:
    """A command in a script may fail, as commands do. One that is not installed is an error."""
    trace = Trace(path, prepare(f"survey-{name}", _FILES, name))
    # The last line ends the servers that the script leaves behind.
    (trace.folder / "script").write_text(f". bin/survey.sh\n{script}\nkill 0\n")
    with trace.running(["/bin/sh", "script"], {"PORT": str(free_port())}) as strace:
        strace.wait(_SECONDS)
    if _NOT_FOUND in (trace.folder / "output.txt").read_text(errors="replace"):
        raise trace.failure(f"{name} needs a program that is not installed")
    return trace


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice([name for split in SCRIPTS.values() for name in split]))
def main(folder: Path, only: tuple[str, ...]) -> None:
    """Record the scripts of survey.yaml under strace, on loopback, into FOLDER/survey."""
    (folder / "survey").mkdir(parents=True, exist_ok=True)
    for split in SCRIPTS.values():
        for name, script in split.items():
            if name in only or not only:
                trace = record(folder / "survey" / f"{name}{SUFFIX}", name, script)
                click.echo(f"{name}: {trace.calls():,} calls", err=True)


if __name__ == "__main__":
    main()
