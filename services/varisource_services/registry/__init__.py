"""A stream's model versions: adding one, choosing the active one, and ordering work on them."""
