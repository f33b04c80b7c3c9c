"""Train on recordings: choose a front end, and make a table of its features."""
