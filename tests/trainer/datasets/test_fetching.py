import functools
import http.server
import os
import shutil
import threading

import pytest

from tests.support import shared
from tests.trainer.support import train


@pytest.fixture
def fetch(tmp_path):
    """Fetches ADFA-LD into `data` from a server on the folder `mirror`."""
    (tmp_path / "mirror").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield lambda: train(
            "fetch", "adfa-ld", "--url", url, "-o", tmp_path / "data", env=os.environ | {"no_proxy": "*"}
        )
        server.shutdown()


def test_the_archive_arrives_with_its_terms_and_only_once(fetch, tmp_path):
    archive = shared("data/adfa-ld/ADFA-LD.zip")
    shutil.copy(archive, tmp_path / "mirror")
    result = fetch()
    assert result.returncode == 0
    assert "Commercial use is prohibited" in result.stdout
    assert (tmp_path / "data/ADFA-LD.zip").read_bytes() == archive.read_bytes()
    (tmp_path / "mirror/ADFA-LD.zip").unlink()
    assert fetch().returncode == 0


@pytest.mark.parametrize(("served", "message"), [(b"other bytes", "wrong checksum"), (None, "HTTP 404")])
def test_a_failed_download_leaves_nothing(fetch, tmp_path, served, message):
    if served:
        (tmp_path / "mirror/ADFA-LD.zip").write_bytes(served)
    result = fetch()
    assert result.returncode == 2
    assert message in result.stderr.splitlines()[-1]
    assert not list((tmp_path / "data").iterdir())


def test_a_users_own_file_is_not_replaced(fetch, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/ADFA-LD.zip").write_text("mine")
    assert "exists with another checksum" in fetch().stderr
    assert (tmp_path / "data/ADFA-LD.zip").read_text() == "mine"
