"""Metrics, ensembles and reports. Only ``metric`` needs PyTorch."""
