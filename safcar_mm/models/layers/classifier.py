"""The last layer of a head."""

from torch import nn


def classifier(in_channels: int, num_classes: int) -> nn.Linear:
    """A linear layer that starts with all classes about equally likely."""
    layer = nn.Linear(in_channels, num_classes)
    nn.init.normal_(layer.weight, std=0.001)
    nn.init.zeros_(layer.bias)
    return layer
