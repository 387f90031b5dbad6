"""From failing cases to their causes, by experiment on the target."""
