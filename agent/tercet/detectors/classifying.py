"""The classifier as a stage of the pipeline."""

from collections.abc import Sequence

import numpy as np

from tercet.arrays import Bytes, Ints, equal_rows, numbered
from tercet.detectors.classifier import Classifier
from tercet.detectors.findings import Finding, windows_of
from tercet.windows.runs import Places, Runs
from tercet.windows.sliding import Slider
from tercet.windows.tasks import SEQUENCE, Process, Task, covered_since


class Classifying:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.slider = Slider(classifier.size, classifier.stride)
        self.judged = 0  # calls

    def take(self, runs: Runs) -> list[Finding]:
        end = runs.position + len(runs.tokens)
        coverages = (process.image.coverage for process in runs.processes)
        sampled = [run for run, coverage in enumerate(coverages) if coverage and coverage.since >= end]
        self.judged += len(runs.tokens) - int(runs.lengths[sampled].sum())
        pieces, tails = runs.pieces(SEQUENCE)
        findings = []
        for windows in self.slider.slide(pieces):
            distinct, which = numbered(equal_rows(windows.tokens, np.zeros(len(windows.tokens), np.int64)))
            scores, families = self.classifier.score(windows.tokens.take(distinct, axis=0))
            scores, families = scores.take(which), families.take(which)
            rows = np.flatnonzero(scores >= self.classifier.threshold)
            if len(rows):
                places = runs.locate(windows, rows, tails)
                found = windows.tokens[rows], scores[rows].tolist(), families[rows]
                findings += self._findings(*found, places, runs.processes, runs.ids.tolist())
        return findings

    def peek(self, tasks: Sequence[Task], position: int, times: Ints) -> list[Finding]:
        """Score tasks as if they ended here."""
        slots = np.array([task.slot for task in tasks], np.int64)
        waiting = np.flatnonzero(self.slider.waiting(slots))
        windows = self.slider.latest(slots[waiting])
        scores, families = self.classifier.score(windows)
        rows = np.flatnonzero(scores >= self.classifier.threshold)
        places = Places(waiting[rows], np.full(len(rows), position), times[waiting[rows]])
        processes, ids = [task.process for task in tasks], [task.id for task in tasks]
        return self._findings(windows[rows], scores[rows].tolist(), families[rows], places, processes, ids)

    def explain(self, findings: Sequence[Finding]) -> list[list[str]]:
        return self.classifier.explain(windows_of(findings, self.classifier.size))

    def _findings(
        self,
        windows: Bytes,
        scores: list[float],
        families: Ints,
        places: Places,
        processes: Sequence[Process],
        ids: list[int],
    ) -> list[Finding]:
        threshold, names = self.classifier.threshold, self.classifier.families
        columns = (column.tolist() for column in (*places, families))
        return [
            Finding(
                position, time, processes[run], "classifier", score, threshold, ids[run],
                tokens=window.tobytes(), family=names[family],
            )
            for window, score, run, position, time, family in zip(windows, scores, *columns, strict=True)
            if position > covered_since(processes[run].image)
        ]  # fmt: skip
