"""The daemon: poll the sources, judge, deliver, and keep a checkpoint."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from tercet.alerts.ecs import Record, notice
from tercet.batch import NO_TIME, SECOND, Batch, Close, coalesce
from tercet.daemon import status
from tercet.daemon.accepting import Acceptance
from tercet.daemon.config import Config, KernelConfig, LogConfig, load_config
from tercet.daemon.detection import load_detectors, make_pipeline
from tercet.daemon.following import Log, LogSource
from tercet.daemon.health import BLIND, Health, metrics_file
from tercet.daemon.sources import Kernel, Replay, Source
from tercet.daemon.state import Reading, Store
from tercet.daemon.systemd import Notifier
from tercet.detectors.findings import ATTENTION
from tercet.errors import TercetError
from tercet.outputs.delivery import Delivery

TICK = 0.45  # seconds between looks at windows that are not full
DAILY_WRITES = 4_000_000  # bytes of checkpoints on a quiet device
_SYNC_COST = 65536  # bytes that the file system writes of its own to replace a file durably
SHORTEST_CHECKPOINT_WAIT = 5.0
_BYTES_PER_CHECKPOINT = 16 << 20  # well within what auditd keeps before it deletes a file
_STILL_WATCHING = 600.0  # seconds after the last call for which time counts as observed
_DRAIN = 3.0  # seconds


class Daemon:
    """`echo` is shown every notice. With a `replay`, the config's sources and their stored places are left alone."""

    def __init__(self, config: Config, replay: Replay | None, echo: Callable[[Record], None]) -> None:
        self._config, self._replay, self._echo = config, replay, echo
        self._signals: list[int] = []
        self._wakeup, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, lambda received, _: self._signals.append(received))
        self._notifier = Notifier()
        self._outbox: list[Record] = []
        detectors = load_detectors(config, self._outbox.append)
        self._store = Store(config.state_dir)
        self._state, faults = self._store.load()
        self._outbox += [notice("state-damaged", fault, BLIND) for fault in faults]
        self._reading = Reading() if replay else self._state.reading
        self._acceptance = Acceptance(config.state_dir)
        self._pipeline = make_pipeline(config, detectors, self._state, self._reading, self._outbox.append)
        self._pipeline.on_alert = self._acceptance.offer if self._pipeline.watch else None
        self._delivery = Delivery(config.outputs, config.state_dir / "spool")
        self._sources: dict[LogConfig | KernelConfig | None, Source] = {None: replay} if replay else {}
        self._heard = self._saved = self._ticked = time.monotonic()
        self._saved_marks, self._saved_size, self._must_save = (0, 0, 0, 0), 0, True
        self._open_sources()
        self._report_downtime()
        config.runtime_dir.mkdir(parents=True, exist_ok=True)
        self._health = Health(config, self._pipeline, list(self._sources.values()), self._delivery)
        self._listener: socket.socket | None = None

    def run(self) -> bool:
        """Until a signal, or the end of every source. Returns whether every record was delivered."""
        self._outbox.append(notice("started", f"started, reading {', '.join(s.name for s in self._sources.values())}"))
        self._poll()
        self._tick()
        self._notifier.send("READY=1")
        while not all(source.ended for source in self._sources.values()):
            self._wait(min(source.interval for source in self._sources.values() if not source.ended))
            signals, self._signals[:] = set(self._signals), []
            if signals - {signal.SIGHUP}:
                return self._stop(hurried=True)
            if signals:
                self._reload()
            self._poll()
            if time.monotonic() - self._ticked >= TICK:
                self._tick()
            self._notifier.progressed()
        self._outbox += self._pipeline.finish()
        return self._stop(hurried=False)

    def _wait(self, seconds: float) -> None:
        ready = select.select([self._wakeup, *filter(None, [self._listener])], [], [], seconds)[0]
        if self._wakeup in ready:
            self._wakeup.recv(64)
        if self._listener and self._listener in ready:
            status.answer(self._listener, self._health.status())

    def _poll(self) -> None:
        self._learn_accepted()
        for source in self._sources.values():
            if not source.ended:
                self._judge(source.poll())
        if not self._is_behind():
            self._health.caught_up()
        self._deliver()

    def _is_behind(self) -> bool:
        return not all(source.interval for source in self._sources.values())

    def _judge(self, batches: Iterable[Batch]) -> None:
        for batch in coalesce(batch for batch in batches if len(batch) or batch.marks):
            self._outbox += self._pipeline.take(batch)
            self._heard = time.monotonic()

    def _tick(self) -> None:
        now, pipeline = time.monotonic(), self._pipeline
        elapsed, self._ticked = now - self._ticked, now
        is_behind = self._is_behind()
        if not is_behind:
            self._outbox += ([] if self._replay else pipeline.peek()) + pipeline.release()
            if pipeline.progress.clock.latest != NO_TIME and not self._replay:
                self._outbox += pipeline.pass_time(pipeline.progress.clock.latest + int((now - self._heard) * SECOND))
        is_watching = (
            pipeline.progress.tracker.position and self._health.mode != "blind" and pipeline.has_something_to_judge()
        )
        if is_watching and now - self._heard < _STILL_WATCHING and not (self._replay and self._replay.is_timed):
            self._state.learning.watched += int(min(elapsed, 4 * TICK) * SECOND)
            if not is_behind:
                self._outbox += pipeline.observe(self._state.learning.watched)
        self._outbox += self._health.check()
        self._deliver()
        if heartbeat := self._health.heartbeat():
            self._delivery.submit(map(_with_host, heartbeat), durable=False)
        if self._is_checkpoint_due(now):
            self._checkpoint()
        if self._listener is None:
            with suppress(OSError):  # on a full disk there may be no room even for a socket
                self._listener = status.listen(self._config.runtime_dir)
        self._health.publish()

    def _deliver(self) -> None:
        if self._state.baseline:
            self._acceptance.store(self._state.baseline)
        if self._outbox:
            records, self._outbox[:] = [_with_host(record) for record in self._outbox], []
            self._delivery.submit(records)
            for record in records:
                self._echo(record)

    def _learn_accepted(self) -> None:
        if watch := self._pipeline.watch:
            taught, errors = self._acceptance.teach(watch.baseline)
            self._outbox += [notice("state-damaged", error, ATTENTION) for error in errors]
            self._outbox += [notice("accepted", f"alert {each} was accepted", 10, alert_id=each) for each in taught]
            if taught:
                watch.enforce()
                self._must_save = True

    def _marks(self) -> tuple[int, int, int, int]:
        """Calls; then counts whose every step is worth a checkpoint: news, stages of learning, stretches of log."""
        pipeline, sources = self._pipeline, self._sources.values()
        stage = pipeline.progress.clock.observed * 8 // max(pipeline.period, 1) if pipeline.is_learning else -1
        stretches = sum(source.rotations + source.bytes_read // _BYTES_PER_CHECKPOINT for source in sources)
        calls, baseline = pipeline.progress.tracker.position, self._state.baseline
        news = bool(calls) + pipeline.progress.alerts + (len(baseline.profiles) if baseline else 0)
        return calls, news, stage, stretches

    def _is_checkpoint_due(self, now: float) -> bool:
        marks, waited = self._marks(), now - self._saved
        if self._must_save or marks[2] != self._saved_marks[2]:
            return "checkpoint" not in self._health.faults or waited >= SHORTEST_CHECKPOINT_WAIT
        wait = SHORTEST_CHECKPOINT_WAIT
        if marks[1:] == self._saved_marks[1:]:
            wait = max(wait, (self._saved_size + _SYNC_COST) * 86400 / DAILY_WRITES)
        # It is best taken where no reader is waiting for a line.
        return marks != self._saved_marks and waited >= wait + 2 * any(s.holding for s in self._sources.values())

    def _checkpoint(self) -> None:
        for source in self._sources.values():
            self._judge(source.flush())
        self._deliver()
        self._saved, self._must_save = time.monotonic(), True
        self._remember()
        try:
            if not self._delivery.submit([]):  # going past alerts that are not on disk would lose them in a crash
                raise OSError(0, "alerts cannot be spooled")
            self._saved_size = self._store.save(self._state)
            self._saved_marks, self._must_save = self._marks(), False
            self._health.faults.pop("checkpoint", None)
        except OSError as error:
            self._health.faults["checkpoint"] = f"cannot keep state in {self._config.state_dir}: {error.strerror}"

    def _remember(self) -> None:
        self._state.learning.is_open = self._pipeline.is_learning
        self._state.learning.observed = self._pipeline.progress.clock.observed
        self._reading.until = time.time()

    def _open_sources(self) -> None:
        """Bring the sources in line with the config, and end the tasks of those that do not go on."""
        if self._replay:
            return
        reading, before = self._reading, self._sources
        for key, source in before.items():
            if key not in self._config.sources:
                self._judge(source.last_batches())
                source.close()
        logs = {(log.format, log.pattern): log for log in reading.logs}
        self._sources = {}
        for key in self._config.sources:
            if key in before:
                self._sources[key] = before[key]
            elif isinstance(key, KernelConfig):
                self._sources[key] = Kernel(key, reading.origins)
            else:
                log = logs.get((key.format, key.path)) or Log(key.format, key.path)
                self._sources[key] = LogSource(log, reading.origins)
        reading.logs = [source.log for source in self._sources.values() if isinstance(source, LogSource)]
        going_on = set().union(*(source.origins for source in self._sources.values()))
        self._judge(
            [Batch(marks=[Close(0, each) for each in reading.progress.tracker.origins if each not in going_on])]
        )

    def _report_downtime(self) -> None:
        until = self._reading.until
        with suppress(OSError):
            until = until and max(until, metrics_file(self._config).stat().st_mtime)
        seconds = max(round(time.time() - until), 0)
        for source in self._sources.values():
            if until and not source.rereadable:
                message = f"blind for up to {seconds:,} s while not running: {source.name} cannot be read again"
                self._outbox.append(notice("blind", message, ATTENTION, source=source.name, blind_seconds=seconds))

    def _reload(self) -> None:
        self._notifier.reloading()
        try:
            config = load_config(self._config.path)
            if (config.state_dir, config.runtime_dir) != (self._config.state_dir, self._config.runtime_dir):
                raise TercetError("a new state_dir or runtime_dir needs a restart")
            if not config.sources and not self._replay:
                raise TercetError(f"{config.path} names no source")
            detectors = load_detectors(config, self._outbox.append)
            self._outbox += self._pipeline.release()
            self._deliver()
            self._remember()
            baseline = self._state.baseline
            self._pipeline = make_pipeline(config, detectors, self._state, self._reading, self._outbox.append)
        except (TercetError, OSError) as error:
            self._health.faults["config"] = f"the config was not reloaded, and the old one goes on: {error}"
        else:
            self._pipeline.on_alert = self._acceptance.offer if self._pipeline.watch else None
            if baseline is not self._state.baseline:
                self._acceptance.forget()
            if config.outputs != self._config.outputs:
                self._delivery.close()
                self._delivery = Delivery(config.outputs, config.state_dir / "spool")
            self._config, self._must_save = config, True
            self._open_sources()
            self._health.attach(config, self._pipeline, list(self._sources.values()), self._delivery)
            self._health.faults.pop("config", None)
            self._outbox.append(notice("reloaded", f"reloaded {config.path}"))
        self._notifier.send("READY=1")

    def _stop(self, hurried: bool) -> bool:
        """Unless `hurried`, it waits for the outputs for as long as they take more records."""
        self._notifier.send("STOPPING=1")
        for source in self._sources.values():
            self._judge(source.last_batches())
        self._outbox += self._pipeline.release() + self._health.check()
        self._outbox.append(notice("stopped", "stopped", 10))
        self._checkpoint()
        sent = -1
        while not (delivered := self._delivery.drain(_DRAIN)) and not hurried:
            before, sent = sent, sum(output.sent for output in self._delivery.stats())
            if sent == before:
                break
        self._health.publish(stopped=True)
        self._delivery.close()
        for source in self._sources.values():
            source.close()
        with suppress(OSError):
            os.unlink(self._config.runtime_dir / status.SOCKET)
        self._store.close()
        return delivered


def _with_host(record: Record) -> Record:
    return record if "host" in record else record | {"host": {"name": socket.gethostname()}}
