"""Parts as a table, written piece by piece."""
