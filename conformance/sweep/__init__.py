"""Every pair of sizes up to a limit."""
