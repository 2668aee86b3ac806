"""Reading text logs by column, with no Python for each line."""
