"""The video stream."""
