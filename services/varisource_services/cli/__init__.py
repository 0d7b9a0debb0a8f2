"""The `varisource` command. Commands import heavy libraries only when they run."""
