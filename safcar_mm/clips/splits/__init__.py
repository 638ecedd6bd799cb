"""Dividing a clip list for training and testing."""
