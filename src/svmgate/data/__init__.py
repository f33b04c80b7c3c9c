"""Data files as users have them."""
