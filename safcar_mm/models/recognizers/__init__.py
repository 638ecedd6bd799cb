"""The recognizer."""
