"""What a step of a pipeline is, and the one rule for telling its role."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Literal

Role = Literal[
    'open',  # Finds the clip's span and size.
    'init',  # Opens the video for one of MMAction2's decoders.
    'sample',  # Chooses frames.
    'decode',  # Loads pixels.
    'boxes',  # Loads boxes.
    'geometry',  # Moves pixels, and boxes with them.
    'crops',  # Cuts several views of the pixels, and none of the boxes.
    'pixels',  # Needs pixels, and leaves them in place.
    'pack',
]

_HOST_ROLES: dict[str, Role] = {
    'DecordInit': 'init',
    'DenseSampleFrames': 'sample',
    'SampleFrames': 'sample',
    'UniformSample': 'sample',
    'DecordDecode': 'decode',
    'RawFrameDecode': 'decode',
    'CenterCrop': 'geometry',
    'Flip': 'geometry',
    'MultiScaleCrop': 'geometry',
    'RandomCrop': 'geometry',
    'RandomRescale': 'geometry',
    'RandomResizedCrop': 'geometry',
    'Resize': 'geometry',
    'TenCrop': 'crops',
    'ThreeCrop': 'crops',
    'ColorJitter': 'pixels',
    'FormatShape': 'pixels',
    'PackActionInputs': 'pack',
}


class Step(ABC):
    """A transform written for a list of clips; one clip is a list of one.

    Without pixels, Python's cost for each call outweighs the arithmetic, so
    ``BoxTrackDataset`` hands these a whole batch.
    """

    role: Role
    keeps_boxes_aligned = True

    @abstractmethod
    def transform_batch(self, clips: list[dict]) -> list[dict]:
        """Transform the results of each clip."""

    def __call__(self, results: dict) -> dict:
        return self.transform_batch([results])[0]


def run_steps(steps: Iterable[Callable], clip: dict) -> dict:
    """One clip's results after each step in turn."""
    for step in steps:
        clip = step(clip)
    return clip


def name_of(step: Any) -> str:
    """The name of a transform, given it, its class or that name."""
    name = getattr(step, '__name__', type(step).__name__)
    return step if isinstance(step, str) else name


def role_of(step: Any) -> Role | None:
    """The ``role`` that a transform declares, or that the host's has."""
    name = name_of(step)
    if role := getattr(step, 'role', None) or _HOST_ROLES.get(name):
        return role
    # The host names its other decoders alike, PyAVDecode after PyAVInit.
    if 'Decode' in name:
        return 'decode'
    return 'init' if name.endswith('Init') else None


def keeps_boxes_aligned(step: Any) -> bool:
    """Whether boxes are known to lie on their pixels after a transform."""
    known = _HOST_ROLES.get(name_of(step)) not in (None, 'crops', 'pack')
    return getattr(step, 'keeps_boxes_aligned', known)
