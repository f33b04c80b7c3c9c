"""The `lns` engine's cores."""
