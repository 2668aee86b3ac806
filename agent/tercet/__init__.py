"""Tercet: host intrusion detection from system calls."""
