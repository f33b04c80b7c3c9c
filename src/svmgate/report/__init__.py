"""The report that `build` leaves."""
