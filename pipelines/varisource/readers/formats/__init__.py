"""A module for each type of file."""
