"""The saved run: its record, its tallies and pins, and the merging of several."""
