"""Which convention a kernel follows, from its inputs and outputs."""
