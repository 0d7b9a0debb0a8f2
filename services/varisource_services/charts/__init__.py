"""Control charts, of the current period or over spans of any length."""
