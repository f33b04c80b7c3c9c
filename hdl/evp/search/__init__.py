"""The core that searches an index."""
