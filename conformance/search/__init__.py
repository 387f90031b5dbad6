"""The search: fresh cases after the matrix, for as long as the user allows."""
