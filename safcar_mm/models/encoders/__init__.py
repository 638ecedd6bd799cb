"""The box pathways."""
