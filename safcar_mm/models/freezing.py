"""Training a model's classifiers alone."""

from collections.abc import Iterable
from itertools import chain

from torch import nn


def freeze_all_but(model: nn.Module, groups: Iterable[Iterable]) -> None:
    """Leave a gradient only to the layers in ``groups``."""
    model.requires_grad_(False)
    for layer in chain(*groups):
        layer.requires_grad_(True)


def hold_frozen_parts(module: nn.Module) -> None:
    """Put in evaluation mode each part that has a state and learns nothing.

    Its statistics then stay, and a classifier's own dropout goes on.
    """
    if any(parameter.requires_grad for parameter in module.parameters()):
        for child in module.children():
            hold_frozen_parts(child)
    elif module.state_dict():
        module.eval()
