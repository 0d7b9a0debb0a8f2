"""Measurement system analysis, from repeat scans: Type 1 studies and crossed gauge R&R."""
