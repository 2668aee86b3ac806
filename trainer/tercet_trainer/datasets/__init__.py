"""Readers of the public datasets, and of users' own data in the same layouts."""
