"""Where records go: syslog and files, directly or through a spool."""
