"""All state, and every query on it. The caller of a function owns its transaction."""
