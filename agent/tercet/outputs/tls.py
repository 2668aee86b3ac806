"""Syslog over TLS (RFC 5425)."""

import socket
import ssl
from contextlib import suppress
from typing import cast

from tercet.errors import TercetError
from tercet.outputs.syslog import TcpOutput
from tercet.outputs.targets import Target


class TlsOutput(TcpOutput):
    def __init__(self, target: Target) -> None:
        self._context = _context(target)
        super().__init__(target.name, target.address())

    def _secure(self, connection: socket.socket) -> socket.socket:
        try:
            return self._context.wrap_socket(connection, server_hostname=self._address[0])
        except ssl.SSLCertVerificationError as error:
            raise OSError(f"its certificate is not trusted ({error.verify_message}); check ca_file") from None

    def _say_goodbye(self, connection: socket.socket) -> None:
        with suppress(ssl.SSLWantReadError, ssl.SSLWantWriteError, ssl.SSLEOFError):
            cast(ssl.SSLSocket, connection).unwrap()

    def _was_answered(self, connection: socket.socket) -> bool:
        """Under TLS 1.3, a refusal of our certificate also arrives here, after the handshake."""
        try:
            return super()._was_answered(connection)
        except ssl.SSLWantReadError:
            return False
        except ssl.SSLZeroReturnError:
            return True


def _context(target: Target) -> ssl.SSLContext:
    """Made for each new output, so that renewed certificates are picked up."""
    loading = target.ca_file
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # many collectors close without a goodbye
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # ca_file may be the collector's own (RFC 5425, 5.1)
        if not target.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif target.ca_file:
            context.load_verify_locations(target.ca_file)
        else:
            context.load_default_certs()
        if target.cert_file:
            loading = " with ".join(filter(None, (target.cert_file, target.key_file)))
            context.load_cert_chain(target.cert_file, target.key_file, password="")  # never prompt
    except ssl.SSLError as error:
        cause = error.reason or "not PEM, or the key needs a passphrase"
        raise TercetError(f"output {target.name}: cannot use {loading}: {cause}") from None
    except OSError as error:
        raise TercetError(f"output {target.name}: cannot read {loading}: {error.strerror}") from None
    return context
