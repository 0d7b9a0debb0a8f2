"""Telling of alarms: other systems by signed messages, and people by e-mail and chat."""
