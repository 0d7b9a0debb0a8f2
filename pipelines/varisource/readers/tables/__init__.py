"""From cells to scans, whatever file they came from: the header, the roles, the layout."""
