"""A small generated data set: a hand, varied objects and eight verbs."""

from safcar_mm.demo.dataset import SIZES, generate

__all__ = ['SIZES', 'generate']
