"""Record everyday uses of many programs, to test the classifier's silence: `python -m lab.survey FOLDER`."""

from pathlib import Path

import click
import yaml

from lab.runs import free_port
from lab.tracer import Trace, prepare

SCRIPTS: dict[str, str] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
FOLDER = "survey"
_FILES = 120
_SECONDS = 180
_NOT_FOUND = ": not found"


def record(folder: Path, name: str) -> Trace:
    """A command in a script may fail, as commands do. One that is not installed is an error."""
    trace = Trace(folder / f"{name}.strace", prepare(f"survey-{name}", _FILES, name))
    # The last line ends the servers that the script leaves behind.
    (trace.folder / "script").write_text(f". bin/survey.sh\n{SCRIPTS[name]}\nkill 0\n")
    with trace.running(["/bin/sh", "script"], {"PORT": str(free_port())}) as strace:
        strace.wait(_SECONDS)
    if _NOT_FOUND in (trace.folder / "output.txt").read_text(errors="replace"):
        raise trace.failure(f"{name} needs a program that is not installed")
    return trace


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(SCRIPTS))
def main(folder: Path, only: tuple[str, ...]) -> None:
    """Record the scripts of survey.yaml under strace, on loopback, into FOLDER/survey."""
    (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    for name in only or SCRIPTS:
        click.echo(f"{name}: {record(folder / FOLDER, name).calls():,} calls", err=True)


if __name__ == "__main__":
    main()
