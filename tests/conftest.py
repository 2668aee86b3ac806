import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything a test needs is installed, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report
