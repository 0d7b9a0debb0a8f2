"""Numerical tools that know nothing of parts or scans."""
