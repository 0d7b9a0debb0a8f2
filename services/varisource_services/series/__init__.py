"""Charts over spans of any length."""
