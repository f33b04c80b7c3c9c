"""From samples to the features of each window, in integers."""
