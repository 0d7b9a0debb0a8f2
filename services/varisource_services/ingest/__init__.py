"""The one path from a message's bytes to a stored scan or rejection, whatever door it came by."""
