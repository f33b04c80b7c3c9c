"""Ternary EVP codes: the encoder, the `evp` engine and the index."""
