"""Made-up strace logs of services and their children, and the pipeline's answer to them."""

from random import Random

from tercet.batch import Origins, coalesce
from tercet.pipeline import Pipeline, learn
from tercet.sources.strace.reader import StraceReader

SERVICE = "/opt/plant/service"
LOADING = "brk open stat mmap close open read stat mmap mprotect close " * 8
REQUEST = "epoll_wait accept recvfrom open stat read close sendto close"
SWEEP = "open stat getdents getdents close " * 40


class Story:
    def __init__(self, time=1_800_000_000.0, pid=100):
        self.time, self.last_pid, self.lines = time, pid, []

    def line(self, pid, text):
        self.time += 0.0002
        self.lines.append(f"{pid}  {self.time:.6f} {text}\n")

    def calls(self, pid, names):
        for name in names.split():
            self.line(pid, f"{name}(3) = 0")

    def fork(self, parent, thread=False):
        self.last_pid += 1
        if parent:
            flags = "CLONE_VM|CLONE_THREAD" if thread else "SIGCHLD"
            self.line(parent, f"clone(child_stack=NULL, flags={flags}) = {self.last_pid}")
        return self.last_pid

    def start(self, path, *arguments, parent=None, calls=LOADING):
        pid = self.fork(parent)
        argv = ", ".join(f'"{word}"' for word in (path, *arguments))
        self.line(pid, f'execve("{path}", [{argv}], 0x7ffd /* 3 vars */) = 0')
        self.calls(pid, calls)
        return pid

    def run(self, path, *arguments, parent=None, calls=LOADING):
        self.end(self.start(path, *arguments, parent=parent, calls=calls))

    def end(self, pid):
        self.line(pid, "exit_group(0) = ?")
        self.line(pid, "+++ exited with 0 +++")

    def serve(self, pid, requests=60, pause=0.1):
        for request in range(requests):
            self.calls(pid, REQUEST)
            if request % 20 == 0:
                self.run("/usr/bin/gzip", parent=pid)
            self.time += pause

    def service(self, path=SERVICE, parent=None, requests=60):
        pid = self.start(path, parent=parent)
        self.serve(pid, requests)
        return pid

    def take(self):
        text, self.lines = "".join(self.lines).encode(), []
        return text


def batches(text, cuts=(), reader=StraceReader):
    reading = reader(Origins())
    reading.begin("story.log")
    for low, high in zip([0, *cuts], [*cuts, len(text)], strict=True):
        yield from reading.feed(text[low:high])
    yield reading.close()


def learned(story):
    return learn(coalesce(batches(story.take())))[0]


def healthy():
    story = Story()
    story.service()
    return learned(story)


def records_of(text, baseline, classifier=None, cuts=(), **options):
    pipeline = Pipeline(classifier, baseline, **options)
    return [record for batch in batches(text, cuts) for record in pipeline.take(batch)] + pipeline.finish()


def alerts_in(records):
    return [record for record in records if record["event"]["kind"] == "alert"]


def actions(records):
    return [record["event"]["action"] for record in records]


def eventful(seed, incidents=12, story=None):
    """Services with threads that now and then misbehave, each in its own way."""
    random, story = Random(seed), story or Story()
    for _ in range(incidents):
        pid = story.service(requests=random.randrange(1, 30))
        worker = story.fork(pid, thread=True)
        story.calls(worker, REQUEST)
        kind = random.choice(["shell", "sweep", "user", "reads"])
        if kind == "shell":
            shell = story.start("/bin/sh", "-c", "id", parent=pid)
            story.run("/usr/bin/id", parent=shell)
            story.end(shell)
        else:
            odd = {"sweep": SWEEP, "user": "setuid", "reads": "open stat read close " * 70}[kind]
            story.calls(random.choice([pid, worker]), odd)
        story.serve(pid, random.randrange(10))
        story.line(worker, "+++ exited with 0 +++")
        story.end(pid)
        story.time += random.choice([0, 1, 30])
    return story.take()
