"""Checks of clips against their boxes and videos."""
