"""Runs in the guest: takes shell commands as JSON lines on the second serial port, and answers likewise."""

import json
import os
import subprocess
import tty

port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
tty.setraw(port)
with open(port, "rb") as requests, open(port, "w", buffering=1, closefd=False) as answers:
    print(json.dumps("ready"), file=answers)
    for request in requests:
        result = subprocess.run(["bash", "-ec", json.loads(request)], capture_output=True, text=True, errors="replace")
        print(json.dumps([result.returncode, result.stdout, result.stderr]), file=answers)
