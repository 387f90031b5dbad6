"""Cases exported as files, and the grading of the outputs that come back."""
