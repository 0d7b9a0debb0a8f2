"""Studies of stored parts: capability, and the tags that drive each source."""
