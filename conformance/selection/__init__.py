"""Which cases a run has: `-k`, samples, shards, and the batch of each cell."""
