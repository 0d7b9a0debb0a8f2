"""What people do to a stream: its settings, its state, events, tags and names."""
