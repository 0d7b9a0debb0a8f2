"""Alarms, from the charts that raise them to the person who closes them."""
