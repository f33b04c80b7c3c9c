"""Choose an engine and a size for some rows and a goal."""
