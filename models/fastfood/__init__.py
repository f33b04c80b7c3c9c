"""Random Fourier features from Hadamard transforms."""
