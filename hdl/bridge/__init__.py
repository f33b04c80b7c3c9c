"""The serial bridge between a board's UART and a core."""
