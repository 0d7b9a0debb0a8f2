"""Telling other systems of alarms, through signed webhooks."""
