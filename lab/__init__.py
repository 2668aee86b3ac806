"""Records real programs under strace, healthy and out of character, to tune and judge the detectors."""
