"""The lanes, schedule and sums that every kernel machine shares."""
