"""Care of the stored data: backups, restoring them, and the retention of raw scans."""
