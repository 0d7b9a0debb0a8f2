"""Sends the scans in files, once or as a scanner exports them."""
