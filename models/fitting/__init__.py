"""What the engines' trainers share: rows, splits, tuning, losses and teachers."""
