"""Wait in one way, many times: `waits.py WAY TURNS`."""

import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable

MOMENT = 0.0001
near, far = socket.socketpair()
poller, epoller = select.poll(), select.epoll()
held = threading.Lock()
held.acquire()
signal.signal(signal.SIGALRM, lambda *_: None)


def child() -> None:
    pid = os.fork()
    if not pid:
        time.sleep(0.01)
        os._exit(0)
    while not os.waitpid(pid, os.WNOHANG)[0]:
        time.sleep(MOMENT)


def timer() -> None:
    signal.setitimer(signal.ITIMER_REAL, MOMENT, MOMENT * 20)
    signal.pause()
    signal.alarm(0)


WAYS: dict[str, Callable[[], object]] = {
    "sleep": lambda: time.sleep(MOMENT),
    "poll": lambda: poller.poll(0),
    "select": lambda: select.select([near], [], [], MOMENT),
    "epoll": lambda: epoller.poll(0),
    "lock": lambda: held.acquire(timeout=MOMENT),
    "child": child,
    "signal": lambda: signal.sigtimedwait([signal.SIGUSR1], MOMENT),
    "timer": timer,
    "pipe": lambda: (os.write(far.fileno(), b"."), poller.poll(0), os.read(near.fileno(), 1)),
    "socket": lambda: (far.send(b"."), select.select([near], [], []), near.recv(1), time.process_time()),
    "yield": os.sched_yield,
}

if __name__ == "__main__":
    way, turns = sys.argv[1], int(sys.argv[2])
    for _ in range(turns // 50 if way == "child" else turns):
        WAYS[way]()
