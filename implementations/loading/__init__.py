"""From what the user typed to functions and an array library."""
