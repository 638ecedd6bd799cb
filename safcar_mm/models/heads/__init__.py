"""The SI pathway."""
