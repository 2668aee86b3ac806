"""What small Python programs do all day. With no argument, list the chores; with one, do it."""

import asyncio
import concurrent.futures
import contextlib
import dbm.dumb
import functools
import hashlib
import http.server
import logging.handlers
import os
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import zipfile
from pathlib import Path

TURNS = range(250)
FILES = sorted(Path("tree").glob("*/*"))


def files() -> None:
    for path in Path("/usr/include/linux").rglob("*.h"):
        hashlib.sha256(path.read_bytes())
    shutil.rmtree(shutil.copytree("tree", "copy"))
    for turn in TURNS:
        with tempfile.NamedTemporaryFile(dir=".") as file:
            file.write(bytes(turn))
            os.fsync(file.fileno())


def archive() -> None:
    with zipfile.ZipFile(shutil.make_archive("tree", "zip", "tree")) as packed:
        for name in packed.namelist() * 3:
            packed.read(name)


def log() -> None:
    logging.basicConfig(handlers=[logging.handlers.RotatingFileHandler("log", maxBytes=999, backupCount=2)])
    for _ in TURNS:
        logging.warning(Path("/proc/loadavg").read_text())
        time.sleep(0.001)


def store() -> None:
    database = sqlite3.connect("db", isolation_level=None)
    database.execute("create table readings (value)")
    with dbm.dumb.open("keys") as keys:
        for turn in TURNS[:100]:
            database.execute("insert into readings values (?)", [turn])
            keys[str(turn)] = str(database.execute("select sum(value) from readings").fetchone())


def children() -> None:
    for turn in TURNS[:40]:
        subprocess.run("echo lab", shell=True, capture_output=True, timeout=9 if turn > 20 else None)


def pools() -> None:
    for pool in (concurrent.futures.ThreadPoolExecutor, concurrent.futures.ProcessPoolExecutor):
        with pool(3) as workers:
            list(workers.map(Path.read_bytes, FILES * 3))


def web() -> None:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=".")
    for kind in (http.server.HTTPServer, http.server.ThreadingHTTPServer):
        server = kind(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for path in FILES:
            urllib.request.urlopen(f"http://localhost:{server.server_port}/{path}").read()


def sockets() -> None:
    signal.signal(signal.SIGALRM, lambda *_: None)
    for extra in (os.getpid, os.times, Path("tree").stat, FILES[0].read_bytes, lambda: signal.alarm(9)):
        with socket.create_server(("127.0.0.1", 0)) as server:
            for _ in TURNS[:100]:
                with socket.create_connection(server.getsockname(), 9) as near, server.accept()[0] as far:
                    near.sendall(b"lab")
                    select.select([far], [], [], 1)
                    os.writev(far.fileno(), [far.recv(9)])
                    near.recv(9)
                    extra()


def streams() -> None:
    async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            writer.write(await reader.readline())

    async def talk() -> None:
        server = await asyncio.start_server(echo, "127.0.0.1", 0)
        for _ in TURNS:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"lab\n")
            await reader.read()
            writer.close()

    asyncio.run(talk())


CHORES = {chore.__name__: chore for chore in (files, archive, log, store, children, pools, web, sockets, streams)}

if __name__ == "__main__":
    if sys.argv[1:]:
        CHORES[sys.argv[1]]()
    else:
        print(*CHORES)
