"""Per-task sliding windows and their trigram vectors."""
