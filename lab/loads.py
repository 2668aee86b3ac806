"""How hard, and in what way, a program is worked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Load:
    """A service is sent requests, and a job is repeated, until `calls` are recorded or `seconds` have passed."""

    name: str
    calls: int
    seconds: float = 120
    clients: int = 1  # connections that each have a request in flight
    pause: float = 0  # seconds between rounds of requests
    reuse: int = 20  # rounds before a client connects anew
    payload: int = 200  # the largest payload, in bytes
    writes: float = 0.3  # the share of requests that store something
    files: int = 20  # the size of a job's input
    starts: int = 1  # how often a service is started


LEARN = (
    Load("idle", 20_000, seconds=4, clients=0, files=1),
    Load("ordinary", 60_000, seconds=8, clients=2, pause=0.002, files=30),
    Load("busy", 160_000, clients=8, reuse=50, payload=4_000, files=200),
    Load("restarted", 60_000, clients=3, reuse=5, files=10, starts=4),
)

# No setting of these equals one of the loads above, so a baseline meets each for the first time.
FRESH = (
    Load("night", 20_000, seconds=6, clients=1, pause=0.4, reuse=1, payload=50, writes=0.5, files=2),
    Load("churn", 150_000, clients=4, reuse=2, payload=900, writes=0.1, files=60, starts=2),
    Load("bulk", 150_000, clients=5, reuse=200, payload=40_000, writes=0.7, files=120),
    Load("flood", 250_000, clients=32, reuse=100, payload=1_500, writes=0.45, files=500),
)

# The ordinary work that surrounds a moment out of character.
AROUND_ODD = Load("ordinary", 6_000, clients=2, pause=0.001)

ODD_KINDS = ("shell", "dropped", "sweep", "rewrite", "connections", "user", "spawns")
