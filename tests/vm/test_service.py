"""An operator's first day, under real systemd, auditd and rsyslog. Each test goes on from the one before."""

import json
import re

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.vm
CONFIG = "/etc/tercet/tercet.yaml"
# A copy of the interpreter, so that an audit rule can name it without naming the agent.
GATEWAY_UNIT = """[Service]
ExecStart=/usr/local/bin/python3 /opt/test/gateway.py
[Install]
WantedBy=multi-user.target
"""
ROUTINE = """
rm -f /run/cron-ran
ssh -q -tt -o StrictHostKeyChecking=no op@localhost <<'END'
ls -l /etc; df -h; top -bn1; grep -r root /etc | wc -l; tar czf /tmp/etc.tgz /etc/systemd; exit 0
END
systemctl start logrotate dpkg-db-backup systemd-tmpfiles-clean
touch /run/crond.due; rm -f /run/crond.reboot; systemctl restart cron
until [ -e /run/cron-ran ]; do sleep 1; done
"""


def records(guest, action=None, command="journalctl -t tercet -o cat"):
    found = [json.loads(line) for line in guest.run(command).splitlines() if line.startswith("{")]
    return [r for r in found if action in (r["event"]["kind"], r["event"]["action"])]


def alerts(guest, command="journalctl -t tercet -o cat"):
    """By id, since one that is sent again keeps it."""
    return {alert["event"]["id"]: alert for alert in records(guest, "alert", command)}


def status(guest):
    """As a plain user."""
    result = guest.attempt("setpriv --reuid=op --regid=op --clear-groups /usr/local/bin/tercet status --json")
    return json.loads(result.stdout) | {"exit": result.returncode}


def unit(guest, name):
    return guest.run(f"systemctl show --value -p {name} tercet").strip()


def programs_in_the_kernel(guest):
    return guest.run("bpftool prog show | grep -c 'name on_' || true").strip()


def misbehave(guest, shell):
    guest.run(f"""
        [ -e {shell} ] || cp /bin/dash {shell}
        echo {shell} > /run/order && mv /run/order /run/gateway-order
        while [ -e /run/gateway-order ]; do sleep 0.2; done""")


def alert_for(guest, shell, command="journalctl -t tercet -o cat"):
    (alert,) = guest.wait_for(lambda: [a for a in alerts(guest, command).values() if shell in a["message"]])
    return alert


def is_caught(guest, shell):
    guest.run("systemctl restart gateway")  # which ends its last incident
    misbehave(guest, shell)
    return "gateway.py" in alert_for(guest, shell)["message"]


def await_restart(guest, pid):
    guest.wait_for(lambda: unit(guest, "MainPID") not in (pid, "0") and unit(guest, "ActiveState") == "active")


@pytest.fixture(scope="module", autouse=True)
def device(guest):
    guest.write("/etc/systemd/system/gateway.service", GATEWAY_UNIT)
    guest.write("/etc/rsyslog.d/30-tercet.conf", (ROOT / "systemd/rsyslog.conf").read_text())
    guest.write(
        "/etc/cron.d/daily", "@reboot root test -e /run/crond.due && run-parts /etc/cron.daily; touch /run/cron-ran\n"
    )
    guest.run("""
        cp /usr/bin/python3 /usr/local/bin/python3
        useradd -m -s /bin/bash op && ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
        install -D -o op /root/.ssh/id_ed25519.pub /home/op/.ssh/authorized_keys
        sed -i 's|logrotate /etc|logrotate --force /etc|' /lib/systemd/system/logrotate.service
        systemctl enable --now gateway && systemctl restart rsyslog""")


def test_one_command_installs_it_with_few_rights(guest):
    assert "commercial use is prohibited" in guest.run("/opt/tercet/bin/tercet install")
    assert guest.run(f"cat {CONFIG}") == (ROOT / "systemd/tercet.yaml").read_text()
    process = guest.run(f"cat /proc/{unit(guest, 'MainPID')}/status")
    assert re.search(r"Uid:\s+(\d+)", process)[1] == guest.run("id -u tercet").strip() != "0"
    assert int(re.search(r"CapEff:\s+(\w+)", process)[1], 16) == 1 << 38 | 1 << 39  # CAP_PERFMON and CAP_BPF
    assert programs_in_the_kernel(guest) == "4"
    guest.run("systemd-analyze security --threshold=20 --no-pager tercet")
    assert guest.run("auditctl -l") == "No rules\n"


def test_the_default_config_is_quiet_through_cron_logrotate_and_a_login(guest):
    guest.run(ROUTINE)
    now = status(guest)
    assert (now["exit"], now["mode"], now["lost"], alerts(guest)) == (0, "learning", 0, {}), now
    assert (now["events"] > 10_000, now["model"] != "none", now["rss_bytes"] < 80e6) == (True, True, True), now
    assert "tercet_alerts_total 0" in guest.run("cat /run/tercet/tercet.prom")


def test_learning_ends_and_the_routine_stays_quiet(guest):
    guest.run(f"""
        sed -i 's/learn_for: 24h/learn_for: 20s/; s/#- {{file/- {{file/' {CONFIG}
        systemctl reload tercet""")
    guest.wait_for(lambda: records(guest, "learning-finished"))
    guest.run(ROUTINE)
    now = status(guest)
    assert (now["exit"], now["mode"], alerts(guest)) == (0, "enforcing", {}), now


def test_an_alert_reaches_the_journal_rsyslog_and_the_file(guest):
    misbehave(guest, "/bin/sh")
    alert = alert_for(guest, "/bin/sh")
    assert "gateway.py" in alert["message"]
    assert alert["process"]["pid"] == int(guest.run("systemctl show --value -p MainPID gateway"))
    for path in "/var/log/tercet.jsonl", "/var/log/tercet/alerts.jsonl":
        assert alert_for(guest, "/bin/sh", f"cat {path} || true") == alert
    assert guest.attempt("grep -rl hunter2 /var/log/tercet* /var/lib/tercet").stdout == ""
    assert len(alerts(guest)) == 1


def test_root_can_accept_an_alert(guest):
    (alert_id,) = alerts(guest)
    guest.run(f"tercet accept {alert_id}")
    guest.wait_for(lambda: records(guest, "accepted"))
    assert guest.run("find /var/lib/tercet ! -user tercet") == ""
    guest.run("systemctl restart gateway")
    misbehave(guest, "/bin/sh")
    assert is_caught(guest, "/usr/local/bin/ash")
    assert len(alerts(guest)) == 2


def test_a_bad_config_leaves_the_old_one_running(guest):
    pid = unit(guest, "MainPID")
    guest.run(f"cp {CONFIG} /root/good.yaml; echo 'hartbeat: 1h' >> {CONFIG}; systemctl reload tercet")
    guest.wait_for(lambda: any("did you mean heartbeat" in r["message"] for r in records(guest, "degraded")))
    guest.run(f"cp /root/good.yaml {CONFIG}; systemctl reload tercet")
    guest.write("/root/blind.yaml", "sources: [{format: audit, path: /var/log/audit/audit.log}]\nmodel: none")
    result = guest.attempt("tercet install -c /root/blind.yaml")
    assert (result.returncode, "no source works" in result.stderr, "audit-rules" in result.stdout) == (2, True, True)
    guest.run(f"cmp /root/good.yaml {CONFIG}")
    assert (unit(guest, "MainPID"), unit(guest, "AmbientCapabilities")) == (pid, "cap_perfmon cap_bpf")


def test_doctor_checks_as_the_service(guest):
    report = guest.run("tercet doctor --test-alert")
    assert {line.split()[0] for line in report.splitlines()} == {"ok"}
    assert alert_for(guest, "test alert")["event"]["id"] in report


def test_a_kill_loses_nothing_learned(guest):
    pid = unit(guest, "MainPID")
    guest.run(f"kill -KILL {pid}")
    await_restart(guest, pid)
    assert programs_in_the_kernel(guest) == "4"
    assert is_caught(guest, "/usr/local/bin/ksh")
    assert records(guest, "blind")


def test_it_survives_a_reboot(guest):
    guest.reboot()
    assert is_caught(guest, "/usr/local/bin/zsh")
    now = status(guest)
    assert (now["exit"], now["mode"]) == (0, "enforcing"), now
    assert (len(records(guest, "learning-started")), records(guest, "state-damaged")) == (1, [])
    assert [alert["message"] for alert in alerts(guest).values() if "gateway.py" not in alert["message"]] == [
        "This is a test alert from `tercet doctor`"
    ]


def test_uninstall_leaves_nothing(guest):
    guest.run("tercet uninstall --purge")
    assert (programs_in_the_kernel(guest), unit(guest, "LoadState")) == ("0", "not-found")
    assert guest.run("find /etc /run/tercet* /var/lib /usr/local -name 'tercet*' 2> /dev/null || true") == ""


def test_the_audit_log_is_read_by_the_narrowest_means(guest):
    guest.write(
        "/root/audit.yaml",
        "sources: [{format: audit, path: /var/log/audit/audit.log}]\nmodel: none\nbaseline: {learn_for: 10s}",
    )
    guest.run("""
        /opt/tercet/bin/tercet audit-rules /usr/local/bin/python3 > /root/rules && auditctl -R /root/rules
        systemctl restart gateway
        sleep 25 &  # so that the log covers the gateway for long enough, wherever learning began
        /opt/tercet/bin/tercet install -c /root/audit.yaml
        wait""")
    pid = unit(guest, "MainPID")
    assert re.search(r"CapEff:\s+0+\n", guest.run(f"cat /proc/{pid}/status"))
    assert guest.run(f"ls /proc/{pid}/root/var/log").split() == ["audit", "tercet"]
    guest.wait_for(lambda: len(records(guest, "learning-finished")) == 2)
    assert is_caught(guest, "/usr/local/bin/mksh")


def test_the_watchdog_restarts_a_stuck_loop_and_nothing_is_missed(guest):
    guest.write("/etc/systemd/system/tercet.service.d/quick.conf", "[Service]\nWatchdogSec=15\nRestartSec=1\n")
    guest.run("systemctl daemon-reload && systemctl restart tercet gateway")
    pid = unit(guest, "MainPID")
    guest.run("sleep 17")
    assert unit(guest, "MainPID") == pid
    guest.run(f"kill -STOP {pid}")
    misbehave(guest, "/usr/local/bin/csh")
    guest.run("systemctl kill --signal=USR1 auditd")  # it rotates the log
    await_restart(guest, pid)
    assert "Watchdog timeout" in guest.run("journalctl -u tercet -o cat")
    assert alert_for(guest, "/usr/local/bin/csh")["log"]["file"]["path"].startswith("/var/log/audit/audit.log")
