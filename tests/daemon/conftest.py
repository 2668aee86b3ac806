import pytest

from tests.daemon.running import Running


@pytest.fixture
def daemon(tmp_path):
    running = Running(tmp_path)
    yield running
    running.kill()
