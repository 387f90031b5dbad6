"""Finding the mistake that, put into a model of an operator, gives a target's own results."""
