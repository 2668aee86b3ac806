"""What the operator names as an output."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tercet.errors import TercetError

if TYPE_CHECKING:
    from tercet.outputs.base import Output

_DEFAULT_PORTS = {"udp": 514, "tcp": 514, "tls": 6514}


@dataclass(frozen=True)
class Target:
    """A syslog socket path or URL, or a file. The other fields are for `tls://`."""

    syslog: str | None = None
    file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify: bool = True

    def __post_init__(self) -> None:
        if bool(self.syslog) == bool(self.file):
            raise TercetError("an output needs either a syslog target or a file")
        if not self.name.isprintable():
            raise TercetError(f"output {self.name!r} holds a control character")
        if self.scheme not in ("file", "socket"):
            self.address()
        if self.scheme != "tls" and (self.ca_file or self.cert_file or self.key_file or not self.verify):
            raise TercetError(f"output {self.name}: certificates and `verify` apply only to tls://")
        if self.key_file and not self.cert_file:
            raise TercetError(f"output {self.name}: key_file needs cert_file")
        if self.ca_file and not self.verify:
            raise TercetError(f"output {self.name}: ca_file has no effect with `verify: false`")

    @property
    def name(self) -> str:
        return self.syslog or self.file or ""

    @property
    def scheme(self) -> str:
        if self.file:
            return "file"
        scheme, separator, _ = self.name.partition("://")
        if not separator and ("/" in self.name or ":" not in self.name):
            return "socket"
        if not separator or scheme.lower() not in _DEFAULT_PORTS:
            raise TercetError(f"syslog target {self.name} is not a socket path, or udp://, tcp:// or tls://HOST:PORT")
        return scheme.lower()

    def address(self) -> tuple[str, int]:
        """The host and port of a network target."""
        try:
            url = urlsplit(self.name)
            host, port = url.hostname, url.port
            (host or "").encode("idna")
        except ValueError as error:
            raise TercetError(f"syslog target {self.name} has a bad host or port: {error}") from None
        if not host or " " in host or port == 0 or url.path.strip("/") or url.query or "@" in url.netloc:
            raise TercetError(f"syslog target {self.name} is not of the form {self.scheme}://HOST:PORT")
        return host, port or _DEFAULT_PORTS[self.scheme]


def open_output(target: Target) -> "Output":
    """Connect to a target. Each kind is imported when it is used, since OpenSSL alone takes megabytes."""
    if target.scheme == "file":
        from tercet.outputs.file import FileOutput

        return FileOutput(target.name)
    if target.scheme == "tls":
        from tercet.outputs.tls import TlsOutput

        return TlsOutput(target)
    from tercet.outputs import syslog

    if target.scheme == "socket":
        return syslog.LocalOutput(target.name)
    return (syslog.UdpOutput if target.scheme == "udp" else syslog.TcpOutput)(target.name, target.address())
