"""One recording: a job repeated, or a service started, worked and stopped."""

import random
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from lab.catalog import Program
from lab.clients import Client, Http
from lab.loads import Load
from lab.tracer import Trace

Connect = Callable[[], Client]


def record_job(trace: Trace, command: str, load: Load, chance: random.Random) -> None:
    deadline = time.monotonic() + load.seconds
    while trace.calls() < max(load.calls, 1) and time.monotonic() < deadline:
        variables = {"FILES": str(load.files), "SEED": str(chance.randrange(10_000))}
        trace.run(command.format(home=trace.folder).split(), variables)


def record_service(trace: Trace, program: Program, load: Load, chance: random.Random) -> None:
    for _ in range(load.starts):
        with _serving(trace, program, load, chance) as connect:
            _work(trace, connect, load, load.calls // load.starts, program.reuse)


def record_odd(
    trace: Trace, program: Program, load: Load, kinds: Sequence[str], chance: random.Random
) -> tuple[float, float]:
    """Ordinary work, one odd request of each kind, and more work. Returns when the odd moment began and ended."""
    with _serving(trace, program, load, chance) as connect:
        _work(trace, connect, load, int(load.calls * chance.uniform(0.5, 1)), program.reuse)
        with closing(connect()) as client:
            begin = time.time()
            for kind in kinds:
                client.socket.sendall(Http.get(f"/odd/{kind}"))
                client.hear()
            end = time.time()
        _work(trace, connect, load, load.calls // 2, program.reuse)
    return begin, end


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _work(trace: Trace, connect: Connect, load: Load, calls: int, reuse: bool) -> None:
    deadline = time.monotonic() + load.seconds / load.starts
    enough = trace.calls() + calls
    while trace.calls() < enough and time.monotonic() < deadline:
        clients = [connect() for _ in range(load.clients if reuse else min(load.clients, 4))]
        for _ in range(load.reuse if reuse else 1):
            for client in clients:
                client.ask()
            for client in clients:
                client.hear()
            time.sleep(load.pause if clients else 0.02)
        for client in clients:
            client.close()


@contextmanager
def _serving(trace: Trace, program: Program, load: Load, chance: random.Random) -> Iterator[Connect]:
    port = free_port()
    (trace.folder / "config").write_text(program.config.format(home=trace.folder, port=port))
    command = program.command.format(home=trace.folder, port=port).split()

    def connect() -> Client:
        assert program.client
        return program.client(port, load, chance)

    with _uplink() as uplink, trace.running(command, {"UPLINK": str(uplink)}) as strace:
        deadline = time.monotonic() + 120
        while not _answers(connect):
            if strace.poll() is not None or time.monotonic() > deadline:
                raise trace.failure(f"{program.name} did not start")
            time.sleep(0.05)
        yield connect


def _answers(connect: Connect) -> bool:
    try:
        with closing(connect()) as client:
            client.ask()
            client.hear()
    except ConnectionError:
        return False
    return True


class _Sink(socketserver.TCPServer):
    request_queue_size = 256


class _Discard(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        self.rfile.read()


@contextmanager
def _uplink() -> Iterator[int]:
    """The port of a server that stands in for whatever the lab's own services report to."""
    with _Sink(("127.0.0.1", 0), _Discard) as sink:
        threading.Thread(target=sink.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield sink.server_address[1]
        finally:
            sink.shutdown()
