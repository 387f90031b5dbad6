"""Cases, the matrix, guarded buffers, workers and the judge."""
