"""From a baseline: the limits, the in-control parameters and the baseline review."""
