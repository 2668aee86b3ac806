"""The LiteRT classifier and the learned baseline."""
