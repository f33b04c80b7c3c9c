"""The `fastfood` engine's core."""
