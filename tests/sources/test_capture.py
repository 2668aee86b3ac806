import io
import random

import numpy as np
import pytest

from tercet.batch import PID_BITS, Batch, Close, Exec, Exit, Fork, Gap, Open, Origins, Seen, join
from tercet.errors import TercetError
from tercet.programs import Program
from tercet.sources.capture import MAGIC, CaptureWriter, read_capture
from tercet.syscalls.calls import resolve


def sample(origin):
    base = origin << PID_BITS
    program = Program("/usr/bin/python3.11", "/opt/café.py", build="1-2")
    calls = [resolve("x86_64", 0), resolve("i386", 102, 3), resolve("i386", 102, 5), resolve("x86_64", 999)]
    return Batch(
        np.array([7, 8, 7, 4_000_000]) + base,
        np.array(calls, np.uint16),
        np.array([5, 9, 7, 3_600_000_000]) + 1_800_000_000_000_000,
        [
            Seen(0, base + 7, program, base + 1, unit="a.service"),
            Fork(1, base + 8, base + 7, True, 12),
            Exec(2, base + 7, program, 13, "a.service", base + 8),
            Gap(4, origin, "ring_full", 3, base + 7),
            Exit(4, base + 7),
        ],
    )


def written(*batches):
    stream = io.BytesIO()
    writer = CaptureWriter(stream)
    for batch in batches:
        writer.write(batch)
    return stream.getvalue()


def read(data):
    return join(list(read_capture(io.BytesIO(data), "x.cap", Origins(4))))


def test_a_capture_reads_back_under_a_new_origin():
    batch, expected = read(written(Batch(), sample(1))), sample(5)
    assert batch.marks == [Open(0, 5, "thread", "x.cap"), *expected.marks, Close(4, 5)]
    for column in "task", "call", "time":
        assert getattr(batch, column).tolist() == getattr(expected, column).tolist()


def test_a_file_cut_anywhere_gives_its_whole_frames():
    one, two = written(sample(1)), written(sample(1), sample(1))
    for size in range(len(one) + 1, len(two)):
        batch = read(two[:size])
        assert (len(batch), batch.marks[-2].cause) == (4, "truncated")


def test_damage_is_an_error_or_a_gap_never_other_calls():
    chance, clean = random.Random(1), written(sample(1), sample(1))
    for _ in range(300):
        data = bytearray(clean)
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        try:
            batch = read(bytes(data))
        except TercetError as error:
            assert str(error).startswith("x.cap is ")
        else:
            assert batch.call.tolist() == read(clean).call.tolist() or batch.marks[-2].cause == "truncated"


@pytest.mark.parametrize("mark", [Exit(9, 1), Exit("0", 1), Gap(0, 1, 5), Seen(0, 1, Program(7))])
def test_a_bad_mark_is_an_error(mark):
    with pytest.raises(TercetError, match="damaged in the frame at byte 18"):
        read(written(Batch(marks=[mark])))


def test_another_version_is_named():
    with pytest.raises(TercetError, match="capture of version 2; this Tercet reads version 1"):
        read(MAGIC + b"2\n")
