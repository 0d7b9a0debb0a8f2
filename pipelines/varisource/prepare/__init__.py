"""Scans to fixed-length vectors, with NaN where there is no reading."""
