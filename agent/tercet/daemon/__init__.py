"""The long-running agent: config, state, the loop and health."""

from pathlib import Path

DEFAULT_CONFIG = Path("/etc/tercet/tercet.yaml")
