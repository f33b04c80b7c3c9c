"""A reader for each format. `readers.py` picks one."""
