"""From a signal to its cause: what moved, when, and what goes with it."""
