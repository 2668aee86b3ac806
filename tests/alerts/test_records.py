import json

import pytest

from tercet.alerts import ecs
from tercet.alerts.readable import readable
from tests.story import Story, healthy, records_of


def alert_for(path, *arguments):
    story = Story()
    story.run(path, *arguments, parent=story.service())
    return records_of(story.take(), healthy())[0]


def test_an_alert_has_the_fields_of_the_interface_and_no_arguments():
    alert = alert_for("/usr/bin/curl", "--user", "operator:swordfish")
    assert alert["event"] | {"id": ""} == {
        "kind": "alert",
        "category": ["intrusion_detection"],
        "type": ["info"],
        "module": "tercet",
        "action": "start",
        "severity": 73,
        "id": "",
    }
    assert alert["@timestamp"].startswith("2027-01-15T08:00:06.")
    assert alert["log"]["file"]["path"] == "story.log"
    assert "swordfish" not in ecs.encode(alert)


@pytest.mark.parametrize(
    "name", [r"\33[2J\n<1>x\"", r"\377\376", r"\342\200\256", r"\360\237\220\215" * 1000, "a" * 4000]
)
def test_a_program_s_name_stays_text_and_the_record_stays_small(name):
    alert = alert_for(f"/tmp/{name}/x")
    text = ecs.encode(alert)
    assert text.isascii() and text.isprintable() and len(text) <= ecs.MAX_BYTES
    decoded = json.loads(text)
    json.dumps(decoded, ensure_ascii=False).encode()
    assert decoded["event"] == alert["event"]
    assert decoded["tercet"]["started"]["executable"].endswith("/x")
    lines = readable(alert).replace("\33[31m", "").replace("\33[1m", "").replace("\33[0m", "").split("\n")
    assert len(lines) == 4 and all(line.isprintable() for line in lines)
