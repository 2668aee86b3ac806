"""The kinds of model that a recipe can name: their settings, how they are trained, and how they are stored."""
