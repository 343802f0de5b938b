"""The checks of the input. One can refuse, withhold or warn, and none changes a box."""
