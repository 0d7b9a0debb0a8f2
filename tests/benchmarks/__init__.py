"""Long measurements, run by `./run bench NAME` and kept out of CI."""
