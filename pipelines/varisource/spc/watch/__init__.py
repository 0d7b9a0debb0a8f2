"""Watching a stream of parts for changes, within one budget of false alarms."""
