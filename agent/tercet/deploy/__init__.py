"""Installing the agent as a systemd service, and checking that it can work."""
