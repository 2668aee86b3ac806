"""What tests of every part share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TERCET = [sys.executable, "-m", "tercet"]


def shared(name):
    """A file of outside data, which is kept beside the checkout."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}")
    return path


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def tercet(*arguments, **options):
    return subprocess.run([*TERCET, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
