"""The base of transforms that work on many clips at once."""

from abc import abstractmethod

from mmcv.transforms import BaseTransform


class BatchTransform(BaseTransform):
    """A transform written for a list of clips; one clip is a list of one.

    Without pixels, Python's cost for each call outweighs the arithmetic, so
    ``BoxTrackDataset`` hands these a whole batch.
    """

    keeps_boxes_aligned = True

    @abstractmethod
    def transform_batch(self, clips: list[dict]) -> list[dict]:
        """Transform the results of each clip."""

    def transform(self, results: dict) -> dict:
        return self.transform_batch([results])[0]
