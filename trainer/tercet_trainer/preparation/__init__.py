"""The steps that turn samples into a matrix. Each is fitted on training data and stored as JSON."""
