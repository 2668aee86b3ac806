import subprocess

import pytest

from tercet.errors import TercetError
from tercet.syscalls.calls import ARCHITECTURES, TOKEN_OF, architecture, name_of, numbering, resolve
from tercet.syscalls.vocabulary import _FAMILIES, TOKENS, UNKNOWN, token_of
from tests.support import program


@pytest.mark.parametrize("arch", [arch for arch in ARCHITECTURES if arch != "riscv64"])
def test_every_call_that_the_audit_tools_know_has_the_same_token(arch):
    dump = subprocess.check_output([program("ausyscall"), arch.replace("arm", "armeb"), "--dump"], text=True)
    theirs = {int(number): name for number, name in map(str.split, dump.splitlines()[1:])}
    ours = numbering(arch)
    assert len(theirs.keys() & ours.keys()) > 290
    assert not {(name, ours[n]) for n, name in theirs.items() if n in ours and token_of(name) != token_of(ours[n])}


def test_riscv64_shares_the_generic_table():
    assert {numbering("riscv64")[number] for number in (64, 221, 259)} == {"write", "execve", "riscv_flush_icache"}


@pytest.mark.parametrize("arch", ["aarch64", "riscv64"])
def test_every_call_of_a_modern_architecture_has_a_token(arch):
    removed = {"nfsservctl", "lookup_dcookie"}
    assert {name for name in numbering(arch).values() if token_of(name) == UNKNOWN} <= removed


def test_each_name_folds_to_one_token_that_fits_a_byte():
    names = [name for family in _FAMILIES for name in family]
    assert len(names) == len(set(names))
    assert len(TOKENS) <= 255


@pytest.mark.parametrize(
    ("call", "name", "token"),
    [
        (("i386", 192), "mmap2", "mmap"),
        (("arm", 199), "getuid32", "getuid"),
        (("arm", 0xF0005), "set_tls", "set_tls"),
        (("i386", 102, 3), "socketcall", "connect"),
        (("ppc", 117, 0x10018), "ipc", "shmctl"),
        (("x86_64", 0x40000000 + 520), "execve", "execve"),
        (("s390x", -1), "syscall_-1", "unknown"),
    ],
)
def test_a_number_gives_the_kernels_name_and_a_token(call, name, token):
    assert (name_of(resolve(*call)), TOKENS[TOKEN_OF[resolve(*call)]]) == (name, token)


def test_an_architecture_by_any_of_its_names():
    assert [architecture(name) for name in ("ARM64", "armv7l", "i686")] == ["aarch64", "arm", "i386"]
    with pytest.raises(TercetError, match="unknown architecture 'vax'; choose from i386, x86_64"):
        architecture("vax")
