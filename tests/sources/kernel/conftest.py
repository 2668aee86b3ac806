import pytest

from tests.sources.kernel.live import own_cgroup


@pytest.fixture
def cgroup():
    with own_cgroup() as folder:
        yield folder
