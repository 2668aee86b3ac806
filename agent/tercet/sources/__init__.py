"""Readers that turn logs, traces and the kernel into batches of calls."""
