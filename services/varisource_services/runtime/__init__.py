"""The processes: each wires doors and features together, and runs them until it is stopped."""
