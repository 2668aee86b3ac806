from tercet.alerts.incidents import BURST
from tests.story import SWEEP, Story, actions, alerts_in, healthy, records_of


def judged(story):
    return records_of(story.take(), healthy())


def test_the_most_telling_evidence_of_a_moment_is_the_alert():
    story = Story()
    pid = story.service()
    story.calls(pid, SWEEP)
    story.run("/bin/sh", parent=pid)
    story.calls(pid, SWEEP)
    assert actions(judged(story)) == ["start"]


def test_repeats_are_counted_into_a_summary_each_hour():
    story = Story()
    pid = story.service()
    for _ in range(11):
        story.run("/bin/sh", parent=pid)
        story.time += 601
    alert, *summaries = judged(story)
    assert [summary["tercet"]["repeats"] for summary in summaries] == [6, 4]
    assert {summary["tercet"]["alert_id"] for summary in summaries} == {alert["event"]["id"]}
    assert alerts_in(summaries) == []


def test_the_same_thing_after_a_quiet_hour_is_a_new_alert():
    story = Story()
    pid = story.service()
    for _ in range(2):
        story.run("/bin/sh", parent=pid)
        story.time += 3700
    assert len({alert["event"]["id"] for alert in judged(story)}) == 2


def test_a_shell_does_not_hide_in_a_long_incident():
    story = Story()
    pid = story.service()
    for _ in range(10):
        story.calls(pid, SWEEP)
        story.time += 1
    story.run("/bin/sh", parent=pid)
    assert [alert["tercet"]["rule"] == "start" for alert in alerts_in(judged(story))] == [False, True]


def test_a_storm_is_cut_short_and_every_incident_in_it_is_counted():
    story = Story()
    for _ in range(BURST + 50):
        story.run("/bin/sh", parent=story.service(requests=1), calls="")
    records = judged(story)
    assert len(alerts_in(records)) == BURST
    assert records[-1]["tercet"]["repeats"] == 50


def test_what_a_shell_starts_in_one_moment_is_one_incident_but_the_jobs_of_cron_are_not():
    for launcher, expected in ("/bin/bash", 1), ("/usr/sbin/cron", 2):
        story = Story()
        parent = story.start(launcher)
        story.calls(story.service(parent=parent, requests=1), SWEEP)
        story.calls(story.service(parent=parent, requests=1), "setuid")
        assert len(alerts_in(judged(story))) == expected
