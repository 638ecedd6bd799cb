"""Whole files, tables as people save them, and pickles that run no code."""
