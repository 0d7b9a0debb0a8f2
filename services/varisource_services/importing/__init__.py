"""Files that come through the API: unpacked, read, previewed and sent down the ingest path."""
