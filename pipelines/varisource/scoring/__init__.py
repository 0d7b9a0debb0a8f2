"""One part: its statistics, and its flag."""
