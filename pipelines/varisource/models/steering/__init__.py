"""Sources that follow what the plant knows: its logged tags, or a movement that it names."""
