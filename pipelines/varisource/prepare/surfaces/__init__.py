"""Depth frames, clouds and height maps to vectors: cut out the part, register it, sample it."""
