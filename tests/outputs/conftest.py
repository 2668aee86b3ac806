import pytest

from tests.outputs.collectors import Rsyslog


@pytest.fixture
def rsyslog(tmp_path_factory):
    server = Rsyslog(tmp_path_factory.mktemp("rsyslog"))
    server.start()
    yield server
    server.process.kill()
    server.process.wait()
