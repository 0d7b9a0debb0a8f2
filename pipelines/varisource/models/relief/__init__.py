"""The decoder that moves a template, for surfaces that are heights on a grid."""
