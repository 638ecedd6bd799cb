"""Fusion of the two pathways."""
