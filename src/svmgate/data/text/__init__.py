"""Lines of text become a grid: decoded, unwrapped, cut into cells, and parted from their header."""
