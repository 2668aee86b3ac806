"""Incidents, their ECS records, and the outputs that carry them."""
