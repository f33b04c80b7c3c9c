"""What cores of several engines are made of."""
