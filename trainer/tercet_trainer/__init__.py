"""The trainer: datasets, recipes, models, export and reports."""
