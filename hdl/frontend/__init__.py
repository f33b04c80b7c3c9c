"""The front end in hardware: one small processor, and the program that it runs."""
