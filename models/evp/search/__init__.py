"""An index of vectors, and the machine that searches it."""
