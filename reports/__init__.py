"""Reports: pure functions of a saved run."""
