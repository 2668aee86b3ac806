"""Whose call is it? On standard error, strace names the task only while it is tracing more than one."""

from dataclasses import dataclass, field

from tercet.batch import NAMELESS, PID_MASK

_REMEMBERED = 16384


@dataclass(slots=True)
class Labels:
    """Task ids are pids, except for a first task, whose pid shows late if at all: it gets a stand-in."""

    live: dict[int, int] = field(default_factory=dict)  # pid to task id, oldest first; 0 for a pid not yet shown
    children: dict[int, None] = field(default_factory=dict)  # pids that a fork returned, while a first task is unnamed
    last_child: int = 0
    stand_ins: int = 0
    follows_forks: bool = False

    def sole(self) -> int:
        """The task that a line without a label belongs to."""
        if not self.live:
            if self.follows_forks and self.last_child:
                self.live[self.last_child] = self.last_child
            else:
                self.live[0] = NAMELESS + self.stand_ins % (PID_MASK - NAMELESS)
                self.stand_ins += 1
        return next(iter(self.live.values()))

    def forked(self, pid: int) -> None:
        self.last_child = pid
        if 0 in self.live and len(self.children) < _REMEMBERED:
            self.children[pid] = None

    def appeared(self, pid: int, may_be_first: bool) -> int:
        """Note a pid in a label or an attach notice. Returns the first task's id if this is its pid, else 0."""
        self.follows_forks = True
        if pid in self.live:
            return 0
        if may_be_first and 0 in self.live and pid not in self.children:
            first = self.live.pop(0)
            self.live = {pid: first} | self.live
            self.children.clear()
            return first
        if len(self.live) < _REMEMBERED:
            self.live[pid] = pid
        return 0

    def ended(self, task_id: int) -> None:
        if self.last_child == task_id:
            self.last_child = 0
        first = next(iter(self.live), 0)
        self.live.pop(first if self.live.get(first) == task_id else task_id, None)
