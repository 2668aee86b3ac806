#!/usr/bin/python3
"""Runs in the guest: a service that logs a sensor. When told to, it stands in for a break-in by starting a shell."""

import os
import subprocess
import time
from pathlib import Path

ORDER = Path("/run/gateway-order")

while True:
    Path("/run/gateway-reading").write_text(Path("/proc/loadavg").read_text())
    if os.access(ORDER, os.F_OK):
        shell = ORDER.read_text().strip()
        ORDER.unlink()
        subprocess.run([shell, "-c", "id > /dev/null # hunter2"])
    time.sleep(0.1)
