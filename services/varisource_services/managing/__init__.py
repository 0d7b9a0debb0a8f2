"""What people do to a stream: its settings, its state, events and names."""
