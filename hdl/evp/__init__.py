"""The `evp` engine's cores."""
