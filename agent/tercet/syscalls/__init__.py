"""System call numbers, names and the vocabulary that all sources share."""
