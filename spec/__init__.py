"""What is right: calls, numbered rules, conventions, tap tables, casts, bounds and quirks."""
