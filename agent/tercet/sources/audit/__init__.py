"""Audit logs: auditd's own file, ausearch's output, and records in syslog, the kernel log or the journal."""
