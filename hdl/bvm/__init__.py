"""The `bvm` engine's core."""
