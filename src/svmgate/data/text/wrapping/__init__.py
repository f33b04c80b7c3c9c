"""What a program prints around its values: a time stamp or a tag in front, names, units, an end mark."""
