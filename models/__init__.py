"""Arithmetic, encoders, training and import. Nothing here imports Amaranth."""
