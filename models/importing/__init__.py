"""Import of models fitted elsewhere."""
