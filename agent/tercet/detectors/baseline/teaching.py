"""What a baseline must be told so that some findings would not be made again."""

from collections.abc import Iterable

import numpy as np

from tercet.detectors.baseline import bursts, grams, names
from tercet.detectors.baseline.profiles import PACE_SPANS, Baseline, Profile
from tercet.detectors.findings import Finding


def allowance(findings: Iterable[Finding], baseline: Baseline) -> Baseline:
    """A small baseline, to be merged into the one that made the findings."""
    taught = Baseline()
    for finding in findings:
        image = finding.process.image
        known = baseline.profiles[image.profile] if image.profile >= 0 else None
        name, user = (known.name, known.user) if known else (names.known_as(image.program)[0], "")
        one = Baseline()
        one.add(_allowing(finding, Profile(name, finding.process.origin.scope, user)))
        taught.merge(one, strict=False)
    return taught


def _allowing(finding: Finding, profile: Profile) -> Profile:
    tokens = np.frombuffer(finding.tokens, np.uint8)
    if finding.child:
        # The alert came when the limit was passed, and the burst may have gone on; the limit is a multiple of this.
        pace = round(finding.score, 1) if finding.rule == "pace" else 1.0
        profile.starts[names.known_as(finding.child.image.program)[0]] = [pace] * len(PACE_SPANS)
    elif finding.rule == "classifier":
        profile.excused[tokens[tokens > 0]] = True
    elif finding.rule == "burst":
        length = min(int(finding.score), bursts.LONGEST)
        profile.habits[finding.phase].allow(tokens.astype(np.int64) << 16 | grams.BURST, np.array([length], np.int64))
    else:
        _, found, counts = grams.count(np.pad(tokens, (grams.SIZE - len(tokens), 0))[None])
        whole = grams.is_whole(found)
        profile.habits[finding.phase].allow(found[whole], counts[whole])
    return profile
