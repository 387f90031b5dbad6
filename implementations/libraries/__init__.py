"""Other libraries as targets. An adapter translates arguments and never repairs a result."""
