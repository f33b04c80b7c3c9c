"""Amaranth components. They read models and never train."""
