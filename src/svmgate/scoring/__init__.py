"""What labels say, and how a model does against them."""
