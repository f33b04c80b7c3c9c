"""The core of engine `folded`."""
