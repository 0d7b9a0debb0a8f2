"""The REST door. Routes only translate."""
