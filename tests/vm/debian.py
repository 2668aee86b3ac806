"""Debian trees for the guest and for qemu-user, from the mirrors that this machine's apt uses."""

import hashlib
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, program

BUILD = ROOT / "build" / "vm"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def tree(name, packages, *options, release=None):
    """A root file system with these packages. It is kept until they or the options change."""
    wanted = hashlib.sha256(repr((packages, options, release)).encode()).hexdigest()
    root, stamp = BUILD / name, BUILD / f"{name}.stamp"
    if not stamp.exists() or stamp.read_text() != wanted:
        listing = [program("apt-get"), "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main"]
        sources = sorted(set(run(*listing, "Origin: Debian", "Identifier: Packages").splitlines()))
        if not sources:
            pytest.skip("needs Debian's package lists: run apt-get update")
        stamp.unlink(missing_ok=True)
        shutil.rmtree(root, ignore_errors=True)
        BUILD.mkdir(parents=True, exist_ok=True)
        suite = min((source.split()[2] for source in sources), key=len)
        sources = [source.replace(f" {suite}", f" {release or suite}") for source in sources]
        run(program("mmdebstrap"), *options, "--include", ",".join(packages), release or suite, root, *sources)
        stamp.write_text(wanted)
    return root


def install_agent(root, folder, machine):
    """Build the wheel and install it, with its dependencies, for the tree's own Python."""
    version = next((root / "usr/lib").glob("python3.*")).name.removeprefix("python")
    target = root / folder / f"lib/python{version}/site-packages"
    shutil.rmtree(target, ignore_errors=True)
    platforms = [f"--platform=manylinux_2_{minor}_{machine}" for minor in range(17, 37)]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", f"--python-version={version}"]
    run(*pip, *platforms, "--target", target, ROOT)
    return target
