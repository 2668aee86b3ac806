"""Write tables/*.tsv from a Linux source tree (6.11 or later): python -m tercet.syscalls.generate TREE"""

import sys
from pathlib import Path

# The table and the ABI column values that each architecture's Makefile selects from it.
_SOURCES = {
    "i386": ("arch/x86/entry/syscalls/syscall_32.tbl", {"i386"}),
    "x86_64": ("arch/x86/entry/syscalls/syscall_64.tbl", {"common", "64"}),
    "x32": ("arch/x86/entry/syscalls/syscall_64.tbl", {"common", "x32"}),
    "arm": ("arch/arm/tools/syscall.tbl", {"common", "eabi", "oabi"}),
    "aarch64": ("scripts/syscall.tbl", {"common", "64", "renameat", "rlimit", "memfd_secret"}),
    "riscv64": ("scripts/syscall.tbl", {"common", "64", "riscv", "rlimit", "memfd_secret"}),
    "ppc": ("arch/powerpc/kernel/syscalls/syscall.tbl", {"common", "nospu", "32"}),
    "ppc64": ("arch/powerpc/kernel/syscalls/syscall.tbl", {"common", "nospu", "64"}),
    "s390x": ("arch/s390/kernel/syscalls/syscall.tbl", {"common", "64"}),
}


def main(tree: Path) -> None:
    for arch, (source, abis) in _SOURCES.items():
        rows = [line.split() for line in (tree / source).read_text().splitlines() if line[:1].isdigit()]
        body = "".join(f"{number}\t{name}\n" for number, abi, name, *_ in rows if abi in abis)
        heading = f"# Generated from {source} of {tree.resolve().name}\n"
        (Path(__file__).parent / "tables" / f"{arch}.tsv").write_text(heading + body)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
