"""Make the pipeline that a config asks for, going on from the stored state."""

import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tercet.alerts.ecs import Record, notice
from tercet.batch import SECOND
from tercet.clock import Clock
from tercet.daemon.config import Config
from tercet.daemon.state import LEARNED, NO_BASELINE, Learning, Reading, State
from tercet.detectors.baseline import file
from tercet.detectors.baseline.profiles import Baseline
from tercet.detectors.classifier import Classifier, load_classifier
from tercet.detectors.findings import ATTENTION, Finding
from tercet.pipeline import DAY, Pipeline
from tercet.programs import Program
from tercet.windows.tasks import UNKNOWN_PROFILE

SHELVED = "learned.baseline"  # what was learned here, while the config asks for another baseline

Tell = Callable[[Record], None]


@dataclass(frozen=True)
class Detectors:
    """Everything that can fail to load, so that a bad reload changes nothing."""

    classifier: Classifier | None
    baseline: Baseline | None  # of a configured file
    source: str


def load_detectors(config: Config, tell: Tell) -> Detectors:
    def remark(text: str) -> None:
        tell(notice("model-problem", text, ATTENTION))

    baseline, source = None, LEARNED if config.baseline else NO_BASELINE
    if config.baseline and config.baseline.path:
        baseline = file.load(config.baseline.path)
        source = f"{zlib.crc32(config.baseline.path.read_bytes()):08x}"
    return Detectors(load_classifier(config.model, config.accelerator, remark), baseline, source)


def make_pipeline(config: Config, detectors: Detectors, state: State, reading: Reading, tell: Tell) -> Pipeline:
    """Changes `state` if the config asks for another baseline than it holds."""
    if detectors.source != state.learning.source:
        _replace_baseline(config, detectors, state, tell)
    if reading.baseline_source != detectors.source:
        reading.baseline_source, reading.paces = detectors.source, {}
        for task in reading.progress.tracker.tasks.values():
            for process in filter(None, (task.process, task.acts_for, task.process.image.owner)):
                process.image.profile, process.image.standing = UNKNOWN_PROFILE, 0
    if reading.progress.clock.observed != state.learning.observed:
        reading.progress.clock = Clock(0, state.learning.observed, drift=state.learning.observed)
    pipeline = Pipeline(
        detectors.classifier,
        state.baseline,
        period=int(config.baseline.learn_for * SECOND) if config.baseline else DAY,
        learning=state.learning.is_open,
        progress=reading.progress,
        refuse=lambda reason: tell(notice("baseline-refused", f"{reason}; it is now learned apart", ATTENTION)),
    )
    if config.suppress:
        pipeline.mute = partial(_is_suppressed, config)
    if watch := pipeline.watch:
        watch.bursts, watch.starts.paces, watch.starts.dropped = reading.bursts, reading.paces, reading.dropped
        watch.starts.now, watch.starts.build_of = state.learning.observed, _build_of
    stored, reading.sliders = reading.sliders, {}
    for name, stage in ("baseline", watch), ("classifier", pipeline.classifying):
        if stage:
            slider = stored.get(name, stage.slider)
            if (slider.size, slider.stride) == (stage.slider.size, stage.slider.stride):
                stage.slider = slider
            reading.sliders[name] = stage.slider
    return pipeline


def _replace_baseline(config: Config, detectors: Detectors, state: State, tell: Tell) -> None:
    shelf = config.state_dir / SHELVED
    if state.baseline and state.learning.source == LEARNED:
        file.save(state.baseline, shelf, mode=0o600)
    baseline, is_open = detectors.baseline, False
    if detectors.source == LEARNED:
        baseline = file.load(shelf) if shelf.exists() else Baseline()
        is_open = not any(profile.enforced for profile in baseline.profiles)
    if is_open and config.baseline:
        message = f"learning for {config.baseline.learn_for:g} s of observed time; until then the baseline is silent"
        tell(notice("learning-started", message, 10))
    elif state.baseline:
        now_used = {LEARNED: "the one learned here", NO_BASELINE: "none"}.get(detectors.source, "the configured file")
        tell(notice("baseline-changed", f"the baseline is now {now_used}", 10))
    state.baseline, state.learning = baseline, Learning(detectors.source, is_open)


def _is_suppressed(config: Config, finding: Finding) -> bool:
    program, child = finding.process.image.program, finding.started
    return any(suppression.matches(program, child, finding.detector, time.time()) for suppression in config.suppress)


def _build_of(program: Program) -> str:
    """A log does not say when a program's file was replaced, but the daemon can look."""
    with suppress(OSError, ValueError):
        if os.path.isabs(program.name):
            status = os.stat(program.name)
            return f"{status.st_size}-{int(status.st_mtime)}"
    return ""
