"""Data in more than one file: folders, and labels that are kept apart."""
