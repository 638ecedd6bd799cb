"""Running a trained model from its file."""
