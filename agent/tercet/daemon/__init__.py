"""The long-running agent: config, state, the loop and health."""
