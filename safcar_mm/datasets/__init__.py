"""The dataset, its registered transforms, and batching."""
