"""A small sensor gateway: it serves files, spools what is posted, and now and then reports upstream.

GET /odd/KIND makes it act out of character, harmlessly and on its own files.
"""

import os
import selectors
import shutil
import socket
import subprocess
import sys
import time

UPLINK = ("127.0.0.1", int(os.environ["UPLINK"]))


def report(text: bytes) -> None:
    with socket.create_connection(UPLINK) as uplink:
        uplink.sendall(text)


def pack_spool() -> None:
    with open("spool", "ab"):
        subprocess.run(["/usr/bin/gzip", "-1f", "spool"], check=True)


def all_files() -> list[str]:
    return [os.path.join(folder, name) for folder, _, names in os.walk("tree") for name in names]


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def misbehave(kind: str) -> None:
    if kind == "shell":
        subprocess.run(["/bin/sh", "-c", "id; ls tree"], stdout=subprocess.DEVNULL, check=True)
    elif kind == "dropped":
        shutil.copy("/usr/bin/true", ".update")
        subprocess.run([os.path.abspath(".update")], check=True)
    elif kind == "sweep":
        for path in all_files():
            read(path)
    elif kind == "rewrite":
        for path in all_files():
            with open(f"{path}.new", "wb") as file:
                file.write(read(path).upper())
            os.replace(f"{path}.new", path)
    elif kind == "connections":
        for _ in range(60):
            report(b"")
    elif kind == "user":
        user = os.geteuid()
        os.seteuid(user or 65534)
        os.seteuid(user)
    elif kind == "spawns":
        for _ in range(60):
            pack_spool()


def answer(method: str, path: str, body: bytes) -> bytes:
    if method == "POST":
        with open("spool", "ab") as spool:
            spool.write(body)
    elif path.startswith("/odd/"):
        misbehave(path.removeprefix("/odd/"))
    elif os.path.isfile(f"tree{path}"):
        return read(f"tree{path}")
    return b""


def serve(connection: socket.socket) -> bool:
    """Answer one request; False once the client has left."""
    head, _, body = connection.recv(65536).partition(b"\r\n\r\n")
    if not head:
        return False
    method, path, *_, last = head.decode().split()
    while method == "POST" and len(body) < int(last) and (more := connection.recv(65536)):
        body += more
    reply = answer(method, path, body)
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(reply), reply))
    return True


def main() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ, listener)
    reported = time.monotonic()
    while True:
        for key, _ in selector.select(0.25):
            if key.data is listener:
                connection, _ = listener.accept()
                selector.register(connection, selectors.EVENT_READ, connection)
            elif not serve(key.data):
                selector.unregister(key.data)
                key.data.close()
        if time.monotonic() - reported > 0.5:
            pack_spool()
            report(read("spool.gz")[:1000])
            reported = time.monotonic()


if __name__ == "__main__":
    main()
