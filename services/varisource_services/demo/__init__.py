"""The demo: the real service, fed by a simulated line."""
