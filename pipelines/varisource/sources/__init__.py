"""From a method's raw codes to sources that an engineer can read."""
