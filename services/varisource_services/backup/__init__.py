"""Backups, restoring them, and the retention of raw scans."""
