"""Whether the daemon can see and be heard: its status, and a notice whenever that changes."""

import json
import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tercet.alerts.ecs import Record, notice
from tercet.batch import SECOND
from tercet.daemon import metrics
from tercet.daemon.config import Config
from tercet.daemon.sources import Source
from tercet.daemon.status import LAST_STATUS, Status
from tercet.detectors.findings import ATTENTION
from tercet.files import write_atomically
from tercet.outputs.delivery import Delivery
from tercet.pipeline import Pipeline

METRICS = "tercet.prom"
BLIND = 60  # severity
_LOSS_PERIOD = 600.0  # at most one notice of loss in this time; and for so long a loss degrades the status
_LAGGING = 60.0
_RATE_SPAN = 60.0
_PUBLISH_NEWS, _PUBLISH_IN_MEMORY, _PUBLISH_ON_DISK = 2.0, 15.0, 900.0


class Health:
    def __init__(self, config: Config, pipeline: Pipeline, sources: Sequence[Source], delivery: Delivery) -> None:
        self.faults: dict[str, str] = {}  # by what failed, such as the checkpoint
        self._process = psutil.Process()
        self._began = self._checked = self._caught_up = self._heartbeat = time.monotonic()
        self._events, self._cpu = pipeline.progress.tracker.position, time.process_time()
        self._rates = [0.0, 0.0]  # of calls and of CPU time
        self._told_lost, self._told_lost_at, self._lost_at = pipeline.lost, -math.inf, -math.inf
        self._blind_since: dict[str, float] = {}
        self._told: set[str] = set()
        self._published, self._published_facts = -math.inf, ("", 0, 0)
        self.attach(config, pipeline, sources, delivery)

    def attach(self, config: Config, pipeline: Pipeline, sources: Sequence[Source], delivery: Delivery) -> None:
        self._config, self._pipeline, self._sources, self._delivery = config, pipeline, sources, delivery
        self._metrics_file = metrics_file(config)
        self._publish_every = _PUBLISH_IN_MEMORY if _is_in_memory(self._metrics_file) else _PUBLISH_ON_DISK

    @property
    def mode(self) -> str:
        if all(source.problem for source in self._sources):
            return "blind"
        return "learning" if self._pipeline.is_learning else "enforcing"

    def caught_up(self) -> None:
        self._caught_up = time.monotonic()

    def check(self) -> list[Record]:
        """Call about once a second. Returns the notices that are due."""
        now = time.monotonic()
        self._measure(now)
        notices = [notice("output-problem", text, ATTENTION) for text in self._delivery.take_problems()]
        for source in self._sources:
            notices += self._source_notices(source, now)
        if (lost := self._pipeline.lost - self._told_lost) and now - self._told_lost_at >= _LOSS_PERIOD:
            causes = ", ".join(f"{count:,} ({cause})" for cause, count in lost.items())
            notices.append(notice("events-lost", f"events were lost: {causes}", ATTENTION, lost=lost.total()))
            self._told_lost, self._told_lost_at = self._pipeline.lost, now
        if lost:
            self._lost_at = now
        standing = {*self._standing_problems(now)}
        notices += [notice("degraded", problem, ATTENTION) for problem in sorted(standing - self._told)]
        expired = {
            f"the suppression of {suppression.program} has expired"
            for suppression in self._config.suppress
            if suppression.has_expired(time.time())
        }
        notices += [notice("suppression-expired", text, 10) for text in sorted(expired - self._told)]
        self._told = standing | expired
        return notices

    def heartbeat(self) -> list[Record]:
        if time.monotonic() - self._heartbeat < self._config.heartbeat:
            return []
        self._heartbeat, status = time.monotonic(), self.status()
        kept = "mode events lost alerts suppressed events_per_second lag_seconds cpu_percent rss_bytes problems"
        summary = f"{status['mode']}: {status['events']:,} calls, {status['alerts']:,} alerts, {status['lost']:,} lost"
        return [notice("heartbeat", summary, **{key: status[key] for key in kept.split()})]

    def status(self) -> Status:
        pipeline, now = self._pipeline, time.monotonic()
        progress, lost = pipeline.progress, pipeline.lost
        profiles = pipeline.watch.baseline.profiles if pipeline.watch else []
        outputs = self._delivery.stats()
        problems = [source.problem for source in self._sources if source.problem] + self._standing_problems(now)
        problems += [output.last_error for output in outputs if output.last_error]
        if now - self._lost_at < _LOSS_PERIOD or lost - self._told_lost:
            problems.append("events were lost in the last ten minutes")
        classifier = pipeline.classifying and pipeline.classifying.classifier
        return {
            "mode": self.mode,
            "problems": problems,
            "events": progress.tracker.position,
            "lost": lost.total(),
            "alerts": progress.alerts,
            "suppressed": progress.suppressed,
            "lost_by_cause": dict(lost),
            "unread_lines": sum(source.unread for source in self._sources),
            "events_per_second": round(self._rates[0], 1),
            "lag_seconds": round(now - self._caught_up, 1) if any(not s.interval for s in self._sources) else 0,
            "learning_seconds_left": max(pipeline.period - progress.clock.observed, 0) * pipeline.is_learning // SECOND,
            "programs_enforced": len({profile.name for profile in profiles if profile.enforced}),
            "programs_known": len({profile.name for profile in profiles}),
            "tasks": len(progress.tracker.tasks),
            "model": classifier.name if classifier else "none",
            "accelerator": classifier.accelerator if classifier else "cpu",
            "sources": [{"name": s.name, "problem": s.problem, "bytes_behind": s.behind} for s in self._sources],
            "outputs": [output._asdict() for output in outputs],
            "pid": os.getpid(),
            "uptime_seconds": int(now - self._began),
            "cpu_percent": round(100 * self._rates[1], 2),
            "cpu_seconds": round(sum(self._process.cpu_times()[:2]), 2),
            "rss_bytes": self._process.memory_info().rss,
            "time": int(time.time()),
        }

    def publish(self, stopped: bool = False) -> None:
        """Write the metrics when due: often in memory, seldom on flash, and soon after any news."""
        now, pipeline = time.monotonic(), self._pipeline
        facts = self.mode, len(self._told), pipeline.progress.alerts
        is_news = facts != self._published_facts
        wait = _PUBLISH_NEWS if is_news else self._publish_every
        if not stopped and now - self._published < wait:
            return
        self._published, self._published_facts = now, facts
        status = self.status() | ({"mode": "stopped"} if stopped else {})
        try:
            write_atomically(self._metrics_file, metrics.render(status).encode(), 0o644, durable=False)
            self.faults.pop("metrics", None)
        except OSError as error:
            self.faults["metrics"] = f"cannot write {self._metrics_file}: {error.strerror}"
        if stopped or is_news:
            with suppress(OSError):
                last = self._config.runtime_dir / LAST_STATUS
                write_atomically(last, json.dumps(status).encode(), 0o644, durable=False)

    def _measure(self, now: float) -> None:
        events, cpu, elapsed = self._pipeline.progress.tracker.position, time.process_time(), now - self._checked
        if elapsed > 0:
            share = min(elapsed / min(now - self._began, _RATE_SPAN), 1)
            latest = (events - self._events) / elapsed, (cpu - self._cpu) / elapsed
            self._rates = [old + share * (new - old) for old, new in zip(self._rates, latest, strict=True)]
        self._events, self._cpu, self._checked = events, cpu, now

    def _source_notices(self, source: Source, now: float) -> list[Record]:
        notices = [notice("events-lost", remark, ATTENTION, source=source.name) for remark in source.remarks]
        source.remarks.clear()
        if source.problem and source.name not in self._blind_since:
            self._blind_since[source.name] = now
            notices.append(notice("source-dead", f"blind: {source.problem}", BLIND, source=source.name))
        elif not source.problem and source.name in self._blind_since:
            seconds = round(now - self._blind_since.pop(source.name))
            message = f"{source.name} works again, after {seconds:,} s"
            notices.append(notice("source-recovered", message, 10, source=source.name, blind_seconds=seconds))
        return notices

    def _standing_problems(self, now: float) -> list[str]:
        problems = list(self.faults.values())
        if now - self._caught_up > _LAGGING:
            problems.append("calls come faster than they can be judged")
        if not self._pipeline.has_something_to_judge():
            problems.append("the log holds only selected calls, which is no sequence; see `tercet audit-rules`")
        return problems


def metrics_file(config: Config) -> Path:
    return config.metrics_file or config.runtime_dir / METRICS


def _is_in_memory(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    return bool(mounts) and max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype in ("tmpfs", "ramfs")
