"""Clip lists, their classes, their splits and their checks."""
