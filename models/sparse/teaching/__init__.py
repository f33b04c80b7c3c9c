"""What a network learns from: a teacher, made-up rows, and the bits of them that it may read."""
