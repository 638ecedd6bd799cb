"""Arithmetic that recognition and detection share."""
