"""From a clip to a model's arrays, for training and prediction alike."""
