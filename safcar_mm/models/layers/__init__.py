"""Plain layers: tensors in, tensors out."""
