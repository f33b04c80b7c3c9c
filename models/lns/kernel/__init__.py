"""The `lns` engine's kernel machines."""
