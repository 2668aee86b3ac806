"""One program, recorded by strace, by the real auditd and from the kernel."""

import pytest

from tests.sources.kernel.test_record import sequences

pytestmark = pytest.mark.vm
SCRIPT = """import os, signal, socket, time
signal.signal(signal.SIGUSR1, lambda *_: None)
os.kill(os.getpid(), signal.SIGUSR1)
near, far = socket.socketpair()
near.send(b"x"), far.recv(1)
if os.fork() == 0:
    os._exit(len(os.listdir("/")))
os.wait()
time.sleep(0.01)
"""


def test_every_source_gives_the_same_tokens(guest):
    guest.write("/root/subject.py", SCRIPT)
    guest.run("""
        auditctl -D && cd /root && cp /usr/bin/python3 /usr/local/bin/python3.0 && PATH=$PATH:/opt/tercet/bin
        subject="/usr/local/bin/python3.0 -S subject.py"
        strace -f -o by-strace $subject
        tercet record -o by-kernel -- $subject
        tercet audit-rules python3.0 | grep exe= > rules && auditctl -R rules
        $subject
        auditctl -D && auditctl -m tokens-done""")
    guest.wait_for(lambda: guest.attempt("grep -q tokens-done /var/log/audit/audit.log").returncode == 0)
    traced, captured, audited = (
        sequences(guest.run(f"/opt/tercet/bin/tercet events {path}{keep}"))
        for path, keep in (
            ("/root/by-strace", ""),
            ("/root/by-kernel", ""),
            ("/var/log/audit/audit.log", " | grep -F /python3.0"),
        )
    )
    assert traced == captured == audited
    assert (len(traced), len(traced[0]) > 300) == (2, True)
