"""Recipes that read system calls as the agent does: those that train its bundles, and the evaluation on folds."""
