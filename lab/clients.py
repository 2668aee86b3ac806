"""Just enough of each protocol to keep a server on loopback at work."""

import random
import socket
import struct

from lab.loads import Load


class Client:
    """One connection. `ask` and `hear` are apart so that many clients can have a request in flight at once."""

    transport = socket.SOCK_STREAM

    def __init__(self, port: int, load: Load, chance: random.Random) -> None:
        self.load = load
        self.chance = chance
        self.socket = socket.socket(type=self.transport)
        self.socket.settimeout(60)
        try:
            self.socket.connect(("127.0.0.1", port))
        except OSError:
            self.socket.close()
            raise
        self.replies = self.socket.makefile("rb")

    def ask(self) -> None:
        payload = b"x" * self.chance.randint(1, self.load.payload)
        key = self.chance.randrange(self.load.files + 1)  # the last key has no file, so some requests miss
        self.socket.sendall(self.request(key, payload, self.chance.random() < self.load.writes))

    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        raise NotImplementedError

    def hear(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


class Http(Client):
    """A client of a service that stores what is posted."""

    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        if write:
            return b"POST /%d HTTP/1.1\r\nHost: lab\r\nContent-Length: %d\r\n\r\n%b" % (key, len(payload), payload)
        return self.get(f"/unit{key % 7}/{key}.log")

    @staticmethod
    def get(path: str) -> bytes:
        return f"GET {path} HTTP/1.1\r\nHost: lab\r\n\r\n".encode()

    def hear(self) -> None:
        length = 0
        while line := self.replies.readline().strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        self.replies.read(length)


class StaticHttp(Http):
    """A client of a server of files."""

    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        return super().request(key, payload, write=False)


class Redis(Client):
    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        return b"SET k%d %b\r\n" % (key, payload) if write else b"GET k%d\r\n" % key

    def hear(self) -> None:
        line = self.replies.readline()
        if line.startswith(b"$") and not line.startswith(b"$-1"):
            self.replies.readline()


class Memcached(Client):
    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        return b"set k%d 0 0 %d\r\n%b\r\n" % (key, len(payload), payload) if write else b"get k%d\r\n" % key

    def hear(self) -> None:
        while self.replies.readline() not in (b"END\r\n", b"STORED\r\n", b""):
            pass


class Echo(Client):
    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        return payload + b"\n"

    def hear(self) -> None:
        self.replies.readline()


class Dns(Client):
    transport = socket.SOCK_DGRAM

    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        host = b"unit%d" % key
        return struct.pack("!6HB", key, 0x100, 1, 0, 0, 0, len(host)) + host + b"\x04test\x00\x00\x01\x00\x01"

    def hear(self) -> None:
        self.socket.recv(512)


class Mqtt(Client):
    """Subscribes to a topic of its own, and publishes to it."""

    def __init__(self, port: int, load: Load, chance: random.Random) -> None:
        super().__init__(port, load, chance)
        name = b"%08x" % chance.getrandbits(32)
        self.topic = struct.pack("!H", len(name)) + name
        for packet in (
            self.packet(0x10, b"\x00\x04MQTT\x04\x02\x00\x3c" + self.topic),
            self.packet(0x82, b"\x00\x01" + self.topic + b"\x00"),
        ):
            self.socket.sendall(packet)
            self.hear()

    @staticmethod
    def packet(kind: int, body: bytes) -> bytes:
        header, rest = [kind], len(body)
        while rest > 127:
            header.append(rest & 127 | 128)
            rest >>= 7
        return bytes([*header, rest]) + body

    def request(self, key: int, payload: bytes, write: bool) -> bytes:
        return self.packet(0x30 | write, self.topic + payload)  # a write is a retained message

    def hear(self) -> None:
        self.replies.read(1)
        length = 0
        for shift in range(0, 28, 7):
            (digit,) = self.replies.read(1)
            length |= (digit & 127) << shift
            if digit < 128:
                break
        self.replies.read(length)
