"""Writes the parts of the manual that are taken from the code."""
