"""Scans, sources and decoded shapes, as curves and surfaces to draw."""
