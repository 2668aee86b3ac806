"""A made-up host whose every call is known, written down as strace and as audit would."""

from dataclasses import dataclass
from random import Random

PROGRAMS = ["/bin/true", "/usr/bin/curl", "/opt/my app/run", '/opt/q"uote', "/opt/x) = 0", "/opt/\x1b[2J\n"]
TEXTS = [
    *("ok\n", "name: ", "\n", "42\n", "two\nlines\n", 'unlink("x") = 0\nopen("y", 0) = 3\n', "close(9) = 0\n"),
    *("+++ exited with 0 +++\n", "77  read(3) = 0\n" * 3, "--- a\n> b\n", "x" * 40 + "\nfork() = 5\n", "a\r\n" * 9),
]
NUMBERS = {"read": 0, "write": 1, "close": 3, "mmap": 9, "futex": 202, "clone": 56, "execve": 59, "exit_group": 231}
COMMS = ["init", "a b", "x] 5 read(", ") = 1", "...", "CLONE_THREAD", "process"]


@dataclass
class Call:
    pid: int
    parent: int
    name: str
    program: str  # once the call has returned
    time: int
    text: str = ""
    result: int = 0


def history(random: Random, steps: int) -> list[tuple[str, Call]]:
    """Each call's `enter` and `leave`, interleaved. Pids are reused."""
    first = Call(random.choice([7, 998, 4_194_300]), 1, "execve", "/sbin/first", 1_700_006_390_000_000, "/sbin/first")
    happenings = [("enter", first), ("leave", first)]
    live, inside, time = {first.pid: (1, first.program)}, {}, first.time
    pid = first.pid
    for _ in range(steps):
        pid = pid if pid in live and random.random() < 0.7 else random.choice(list(live))
        if pid in inside:
            happenings.append(("leave", inside.pop(pid)))
            continue
        time += random.randrange(200_000)
        name = random.choices(list(NUMBERS), [9, 6, 6, 6, 6, 2, 2, 2])[0]
        call = Call(pid, live[pid][0], name, live[pid][1], time)
        if name == "exit_group":
            if len(live) == 1 or pid in (each.result for each in inside.values()):
                continue
            del live[pid]
            live = {each: (1 if parent == pid else parent, program) for each, (parent, program) in live.items()}
            happenings += ("enter", call), ("leave", call)
            continue
        if name == "clone":
            if len(live) > 8:
                continue
            call.result = random.choice([each for each in range(first.pid + 1, first.pid + 30) if each not in live])
            live[call.result] = (pid, call.program)
        elif name == "execve":
            call.text, call.result = random.choice(PROGRAMS), random.choice([0, 0, -2])
            call.program = call.program if call.result else call.text
            live[pid] = (call.parent, call.program)
        elif name == "write":
            call.text = random.choice(TEXTS)
            call.result = len(call.text)
        inside[pid] = call
        happenings.append(("enter", call))
    return happenings + [("leave", call) for call in inside.values()]


def _quoted(text, limit=4096):
    escaped = text[:limit].replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r").replace("\x1b", "\\33")
    return f'"{escaped}"{"..." * (len(text) > limit)}'


def as_strace(happenings, random: Random, stderr: bool) -> bytes:
    """With a random set of options."""
    clock = random.choice(["", "-tt", "-ttt", "-r"])
    comms, durations, addresses, quiet = (random.random() < 0.3 for _ in range(4))
    log, traced, printing, time, printed_time = [], {happenings[0][1].pid}, None, 0, happenings[0][1].time

    def comm(pid):
        return f"<{COMMS[pid % len(COMMS)]}>" if comms else ""

    def leader(pid):
        nonlocal printed_time
        log.append(" <unfinished ...>\n" * bool(printing))
        if not stderr:
            log.append(f"{f'{pid}{comm(pid)}':5} ")
        elif len(traced) > 1:
            log.append(f"[pid {pid:5}{comm(pid)}] ")
        seconds, micro = divmod(time - printed_time if clock == "-r" else time, 1_000_000)
        of_day = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        log.append(f"{of_day if clock == '-tt' else seconds:>6}.{micro:06} " * bool(clock))
        log.append(f"[{random.getrandbits(47):016x}] " * addresses)
        printed_time = time

    for kind, call in happenings:
        if kind == "enter":
            time = call.time
            leader(call.pid)
            arguments = {
                "write": f"1, {_quoted(call.text, 32)}, {len(call.text)}{call.text * stderr}",
                "execve": f'{_quoted(call.text)}, ["a) = 0"], 0x7ffd /* 3 vars */',
                "clone": "child_stack=NULL, flags=SIGCHLD",
            }
            log.append(f"{call.name}({arguments.get(call.name, '3')}")
            printing = call
            if call.name == "clone":
                traced.add(call.result)
                log.append(f"strace: Process {call.result} attached\n" * (stderr and not quiet))
            continue
        if printing is not call:
            leader(call.pid)
            log.append(f"<... {call.name} resumed>")
        result = {"exit_group": "?", "mmap": "0x7f00", "clone": f"{call.result}{comm(call.result)}"}.get(call.name)
        result = result or ("-1 ENOENT (No such file or directory)" if call.result < 0 else call.result)
        log.append(f") = {result}{' <0.000012>' * (durations and result != '?')}\n")
        printing = None
        if call.name == "exit_group":
            if not quiet:
                leader(call.pid)
                log.append("+++ exited with 0 +++\n")
            traced.remove(call.pid)
    return "".join(log).encode()


def _audit_string(text):
    return (
        f'"{text}"' if all("!" <= letter <= "~" and letter != '"' for letter in text) else text.encode().hex().upper()
    )


def audit_record(serial=1, pid=501, number=0, ppid=1, exe="/opt/demo", result=0, time=1_700_000_000_000_000, **more):
    fields = {"arch": "c000003e", "a0": "3", "comm": "demo", "key": "(null)"} | more
    outcome = "" if number == 231 else f" success={'no' if result < 0 else 'yes'} exit={result}"
    return (
        f"type=SYSCALL {stamp(serial, time)} arch={fields['arch']} syscall={number}{outcome} a0={fields['a0']} a1=7f "
        f"a2=0 a3=0 items=0 ppid={ppid} pid={pid} auid=1000 uid=0 gid=0 euid=0 suid=0 fsuid=0 egid=0 sgid=0 fsgid=0 "
        f"tty=(none) ses=1 comm={_audit_string(fields['comm'])} exe={_audit_string(exe)} key={fields['key']}\n"
    )


def stamp(serial, time=1_700_000_000_000_000):
    return f"msg=audit({time // 1_000_000}.{time // 1000 % 1000:03}:{serial}):"


def as_audit(happenings, random: Random) -> bytes:
    """In a random one of the text forms."""
    prefix = random.choice(["", "", "node=gw 1 ", "Nov 14 22:13:20 gw audispd: ", "[   12.000001] audit: "])
    suffix = random.choice(["", '\x1dARCH=x86_64 AUID="pi" UID="root"'])
    lines = []
    calls = [call for kind, call in happenings if kind == "enter"]
    for serial, call in enumerate(calls, random.choice([5, 990])):
        head, comm = stamp(serial, call.time), random.choice([*COMMS, " pid=1 exe=/x"])
        record = audit_record(
            serial, call.pid, NUMBERS[call.name], call.parent, call.program, call.result, call.time, comm=comm
        )
        lines.append(record[:-1] + suffix)
        if call.name == "execve" and not call.result:
            lines.append(f'type=EXECVE {head} argc=2 a0="run" a1={_audit_string(audit_record())}')
            lines.append(f"type=PATH {head} item=0 name={_audit_string(call.text)} inode=7 nametype=NORMAL")
        lines.append(f"type=PROCTITLE {head} proctitle={_audit_string(call.program)}")
    return "".join(f"{prefix}{line}\n" for line in lines).encode()


def damaged(log: bytes, random: Random, times: int) -> bytes:
    """With lines lost, repeated, cut and joined, and bytes changed."""
    lines = log.splitlines(keepends=True)
    for _ in range(times):
        row, other = random.randrange(len(lines)), random.choice(lines)
        line, at = lines[row], random.randrange(len(lines[row]) + 1)
        noise = random.choice([random.randbytes(1), b"9" * random.randrange(30), b" ", b"\n", b'"', b"\\", b"0"])
        choices = [b"", other + line, line[:at], line[:at] + b"\n", line[at:], line[:at] + noise + line[at + 1 :]]
        lines[row] = random.choice(choices)
    return b"".join(lines)
