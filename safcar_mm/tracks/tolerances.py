"""By how much boxes and their video may disagree, and belong together."""

# Boxes that stop within this share of so many videos, and reach further in
# none, were numbered at a lower frame rate.
SHORT_REACH, ENOUGH_VIDEOS = 0.6, 4


def same_rate(fps: float, reference: float) -> bool:
    """Whether two frame rates are one: 29.97 and 30 are, 24 and 25 are not."""
    return abs(fps / reference - 1) <= 0.03


def same_length(num_frames: float, reference: float) -> bool:
    """Whether two lengths differ no more than decoders and headers do."""
    return abs(num_frames - reference) <= max(10, 0.02 * reference)
