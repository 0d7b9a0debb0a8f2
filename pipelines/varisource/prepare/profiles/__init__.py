"""Profiles to vectors."""
