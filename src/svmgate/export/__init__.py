"""Files that take a core into a larger design."""
