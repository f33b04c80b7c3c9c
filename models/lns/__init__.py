"""The `lns` engine: SVMs that multiply by adding logarithms."""
