"""What the baseline alerts on, and what it must not."""

import pytest

from tercet.batch import SECOND
from tercet.detectors.baseline.profiles import Baseline
from tests.story import LOADING, REQUEST, SERVICE, SWEEP, Story, actions, alerts_in, healthy, learned, records_of

HOUR = 3600


def judged(story, baseline=None, **options):
    return records_of(story.take(), baseline or healthy(), **options)


def test_a_busier_run_with_one_new_event_is_quiet():
    story = Story()
    pid = story.service(requests=300)
    story.calls(pid, "epoll_wait " + "accept " * 30 + "recvfrom open stat read read read close sendto close " * 30)
    story.calls(pid, "epoll_wait close stat rename open stat lseek write")
    story.serve(pid, pause=0.03)
    assert judged(story) == []


@pytest.mark.parametrize(
    ("calls", "rule", "words"),
    [
        ("getdents stat " * 40, "habits", "getdents x"),
        ("open stat read close " * 60, "burst", "without waiting"),
        ("socket connect poll getsockopt close " * 30, "habits", "connect x"),
        ("setuid", "call", "service called setuid, which it never did in its steady phase"),
    ],
)
def test_a_moment_out_of_character_is_one_alert_that_names_its_calls(calls, rule, words):
    story = Story()
    pid = story.service()
    story.calls(pid, "epoll_wait " + calls)
    story.serve(pid)
    [alert] = judged(story)
    assert (alert["tercet"]["rule"], alert["process"]["pid"], alert["process"]["executable"]) == (rule, pid, SERVICE)
    assert words in alert["message"]
    assert alert["tercet"]["score"] >= alert["tercet"]["threshold"]


def test_what_start_up_did_is_not_allowed_later():
    story = Story()
    story.serve(story.start(SERVICE, calls=LOADING + SWEEP + "setuid"))
    baseline = learned(story)
    pid = story.start(SERVICE, calls=LOADING + SWEEP + "setuid")
    story.serve(pid)
    assert judged(story, baseline) == []
    for calls in SWEEP, "setuid":
        pid = story.service()
        story.calls(pid, calls)
        assert len(judged(story, baseline)) == 1


def test_a_program_that_was_running_while_learned_may_restart():
    story = Story()
    pid = story.service()
    baseline = learned(story)
    profile = baseline.profiles[0]
    profile.startup_seen, profile.habits[1] = False, type(profile.habits[1])()
    pid = story.start(SERVICE, calls=LOADING + "epoll_wait setuid " + SWEEP)
    story.calls(story.fork(pid, thread=True), SWEEP)
    story.serve(pid, pause=2)
    story.calls(pid, SWEEP)
    [alert] = judged(story, baseline)
    assert alert["@timestamp"] > "2027-01-15T08:02"


@pytest.mark.parametrize("path", ["/bin/sh", "/tmp/.x/gzip", "./gzip", "/usr/bin/curl"])
def test_starting_a_program_never_started_is_one_alert_with_all_its_children(path):
    story = Story()
    pid = story.service()
    child = story.start(path, parent=pid)
    for _ in range(3):
        story.time += 60
        story.run("/usr/bin/find", parent=child, calls=SWEEP)
    [alert] = judged(story)
    assert alert["message"] == f"service started {path}, which it never did while learning"
    assert (alert["process"]["pid"], alert["tercet"]["started"]["pid"]) == (pid, child)


def test_a_known_shell_does_not_hide_what_it_is_told_to_run():
    story = Story()
    pid = story.service()
    story.run("/usr/bin/df", parent=story.start("/bin/sh", "-c", "df", parent=pid))
    baseline = learned(story)
    story.run("/usr/bin/wget", parent=story.start("/bin/sh", "-c", "wget", parent=story.service()))
    assert [alert["message"][:30] for alert in judged(story, baseline)] == ["service started /usr/bin/wget,"]


@pytest.mark.parametrize(
    ("learned_at", "run_at", "is_same"),
    [
        ("/bin/meter", "/usr/bin/meter", True),
        ("/tmp/a1/meter", "/tmp/build/b/meter", True),
        ("/opt/releases/41/meter", "/opt/releases/42/meter", True),
        ("./meter", "/opt/meter", True),
        ("/opt/north/meter", "/opt/south/meter", False),
    ],
)
def test_a_program_is_known_under_its_other_paths(learned_at, run_at, is_same):
    story = Story()
    story.service(learned_at)
    baseline = learned(story)
    story.calls(story.service(run_at), SWEEP)
    assert len(alerts_in(judged(story, baseline))) == is_same


@pytest.mark.parametrize("launcher", ["/usr/sbin/cron", "/bin/bash", "/usr/lib/systemd/systemd"])
def test_a_new_program_under_a_launcher_is_one_notice_then_learned_then_enforced(launcher):
    story = Story()
    story.run("/usr/bin/true", parent=story.start(launcher))
    baseline = learned(story)
    parent = story.start(launcher)
    for _ in range(30):
        job = story.start("/opt/jobs/report", parent=parent)
        story.run("/usr/bin/sort", parent=job)
        story.end(job)
        story.time += HOUR
    story.run("/bin/sh", parent=story.start("/opt/jobs/report", parent=parent))
    records = judged(story, baseline)
    assert actions(records) == ["new-program", "program-learned", "start"]
    assert records[0]["message"].startswith("/opt/jobs/report is not in the baseline")


@pytest.mark.parametrize("launcher", ["/bin/bash", "/usr/bin/dpkg", "/opt/tercet/bin/tercet", "/usr/sbin/cron"])
def test_a_tool_in_other_hands_is_not_held_to_a_service_s_use_of_it(launcher):
    story = Story()
    story.service()
    story.run("/usr/bin/gzip", parent=story.start(launcher), calls=SWEEP * 3)
    assert alerts_in(judged(story)) == []
    story.run("/usr/bin/gzip", parent=story.service(), calls=(SWEEP + "unlink rename chmod " * 30) * 3)
    assert [alert["process"]["name"] for alert in judged(story)] == ["gzip"]


def test_a_login_brute_force_is_one_alert_and_ordinary_logins_are_none():
    def logins(count, pause):
        sshd = story.start("/usr/sbin/sshd")
        for _ in range(count):
            story.calls(sshd, "poll accept")
            story.run("/usr/sbin/sshd", "-R", parent=sshd)
            story.time += pause

    story = Story()
    logins(5, 600)
    baseline = learned(story)
    logins(40, 20)
    assert judged(story, baseline) == []
    logins(200, 1)
    assert [alert["tercet"]["rule"] for alert in alerts_in(judged(story, baseline))] == ["pace"]


def test_a_program_seen_too_little_is_not_judged():
    story = Story()
    story.run(SERVICE, calls=REQUEST)
    baseline = learned(story)
    assert not baseline.profiles[0].enforced
    story.calls(story.service(), SWEEP)
    assert judged(story, baseline) == []


def test_learning_takes_its_time_whatever_the_clock_does():
    story = Story()
    pid = story.service()
    story.time += 365 * 24 * HOUR
    story.serve(pid, 50, pause=1)
    story.time -= 30 * 24 * HOUR
    story.calls(pid, "epoll_wait setuid")
    story.serve(pid, 60, pause=1)
    story.calls(pid, "setuid chroot")
    records = judged(story, Baseline(), period=100 * SECOND, learning=True)
    assert actions(records) == ["learning-finished", "call"]
    assert records[1]["tercet"]["calls"] == ["chroot"]


def test_an_upgrade_is_one_notice_and_the_program_is_still_watched():
    story = Story()
    story.service("/opt/plant-1.2/service")
    baseline = learned(story)
    for _ in range(3):
        pid = story.service("/opt/plant-1.3/service")
        story.calls(pid, "epoll_wait accept recvfrom getdents sendto close " * 11)
    story.run("/bin/sh", parent=pid)
    assert actions(judged(story, baseline)) == ["program-changed", "start"]


def test_what_only_a_package_manager_ran_is_not_taken_for_learned():
    story = Story()
    story.service()
    dpkg = story.start("/usr/bin/dpkg")
    for _ in range(5):
        story.run("/etc/init.d/meter", parent=dpkg)
    baseline = learned(story)
    story.run("/usr/bin/logger", parent=story.start("/etc/init.d/meter", parent=story.start("/sbin/init")))
    records = judged(story, baseline)
    assert [record["message"].split()[0] for record in records] == ["/sbin/init"]


def test_every_new_program_in_a_login_is_one_notice_even_if_learning_saw_no_login():
    story = Story()
    shell = story.start("/bin/bash")
    for path in ["/usr/bin/less", "/tmp/dropped"] * 2:
        story.run(path, parent=shell)
    assert [record["process"]["name"] for record in judged(story)] == ["bash", "less", "dropped"]


def test_only_a_server_may_begin_to_listen():
    story = Story()
    story.calls(story.service(), "socket bind listen")
    assert judged(story) == []
    story.calls(story.start("/opt/sensor"), "nanosleep read write " * 100)
    baseline = learned(story)
    story.calls(story.start("/opt/sensor"), "nanosleep socket bind listen")
    assert [alert["tercet"]["calls"] for alert in judged(story, baseline)] == [["listen"]]


def test_one_off_programs_do_not_crowd_out_a_later_job(monkeypatch):
    monkeypatch.setattr("tercet.detectors.baseline.starts.MAX_PROFILES", 8)
    story = Story()
    cron = story.start("/usr/sbin/cron")
    for name in [f"/tmp/once-{letter}" for letter in "abcdefghijkl"] + ["/opt/job"] * 30:
        story.run(name, parent=cron)
        story.time += HOUR
    story.run("/bin/sh", parent=story.start("/opt/job", parent=cron))
    baseline = healthy()
    assert len(alerts_in(judged(story, baseline))) == 1
    assert len(baseline.profiles) == 8


def test_a_service_may_restart_itself_in_place():
    story = Story()
    pid = story.service()
    story.line(pid, f'execve("{SERVICE}", ["service"], 0x7ffd /* 3 vars */) = 0')
    story.calls(pid, LOADING)
    story.serve(pid)
    assert judged(story) == []
