"""Parts with known sources, and a virtual line that makes them."""
