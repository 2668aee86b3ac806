"""Results for people: one HTML page a run, and a table over seeds."""
