"""Scans of several named curves."""
