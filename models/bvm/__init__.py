"""The `bvm` engine: the Bitvector Machine."""
