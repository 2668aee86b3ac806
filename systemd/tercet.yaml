# Tercet's config. After a change, run `sudo tercet doctor` to check it and `sudo systemctl reload tercet` to apply it.
# After a change of sources, folders or accelerator, run `sudo tercet install` instead: it grants the access they need.
# A relative path starts at this file's folder.

# The learned baseline, positions in logs, and alerts that wait for a collector. It is private to the service.
state_dir: /var/lib/tercet

# Where system calls come from. List as many as you need, with the kernel at most once.
sources:
  # Live capture through eBPF, of systemd units with all that they start. These two hold every service and login.
  # `cgroups: [FOLDER]` names cgroups instead, or as well.
  - {format: kernel, units: [system.slice, user.slice]}

  # Where the kernel cannot do that, follow the audit log. `tercet audit-rules PROGRAM...` prints the rules it needs.
  #- {format: audit, path: /var/log/audit/audit.log}

  # Or follow the output of `strace -f -ttt -s 256 -o FILE`. A path may be a pattern or a FIFO.
  #- {format: strace, path: "/var/log/traces/*.strace"}

# The classifier: default, rnn, lstm, cnn, the folder of a bundle of your own, or none.
# The shipped models were trained on ADFA-LD, whose terms forbid commercial use. The baseline has no such terms.
model: default

# What runs the model: cpu, gpu, or the path of a LiteRT delegate library. If another fails, the CPU takes over.
accelerator: cpu

# The baseline learns what each program does for this much observed time, and then enforces it. Let that cover the
# device's routine: a weekly job needs 7d. {path: FILE} enforces one from `tercet learn` at once. `none` turns it off.
baseline: {learn_for: 24h}

# Every alert and notice goes to each of these. While one is down, its records wait on disk.
outputs:
  # The local syslog or journal: journalctl -t tercet
  - {syslog: /dev/log}

  # One JSON object a line. Files in /var/log/tercet named *.jsonl are rotated for you.
  #- {file: /var/log/tercet/alerts.jsonl}

  # A collector, over udp://, tcp:// or tls://. TLS trusts the system's authorities unless `ca_file` names others.
  #- {syslog: "tls://logs.example.net:6514", ca_file: ca.pem, cert_file: device.pem, key_file: device.key}

# How often a notice says that the agent is alive, so that a collector can miss it.
heartbeat: 1h

# Holds the status socket, and the Prometheus text file, tercet.prom. That is rewritten often, so keep this in memory.
#runtime_dir: /run/tercet

# Write the Prometheus text file here, for example into the folder of node_exporter's textfile collector.
#metrics_file: /run/node-exporter/tercet.prom

# Alerts to drop, and count. Prefer `tercet accept ALERT_ID`, which excuses only what that alert saw.
#   program   a pattern for the executable or script; with no slash, for its file name
#   starts    only alerts about starting a program that fits this pattern
#   detector  only alerts of the baseline, or of the classifier
#   until     the last day, or a time such as 2027-03-31T18:00Z
#   reason    a note for whoever reads this next
suppress:
  #- {program: /opt/plant/updater.py, starts: "/usr/bin/*", detector: baseline, until: 2027-03-31, reason: rollout}
