"""Clip lists, splits, the dataset and its transforms."""
