"""A case: one call with its id, and the arrays that it is made on."""
