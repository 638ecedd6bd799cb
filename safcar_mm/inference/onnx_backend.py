"""A trained model from one file, run by ONNX Runtime with no PyTorch."""

import json
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from safcar_mm.compat.requirements import require
from safcar_mm.inference.stored_config import parse_config
from safcar_mm.tracks.profile import DataProfile
from safcar_mm.views.packing import Views, split_views

METADATA_KEY = 'safcar_mm'


class OnnxBackend:
    """A file that ``safcar-mm deploy`` wrote. It runs on the CPU."""

    def __init__(self, path: str | Path) -> None:
        self.session = open_session(path)
        try:
            metadata = self.session.get_modelmeta().custom_metadata_map
            stored = json.loads(metadata[METADATA_KEY])
            text, self.class_names = stored['config'], stored['class_names']
            self._multi_class = stored['multi_class']
            self._average = stored['average_clips']
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f'{path} carries no config and class names. Export it with '
                '`safcar-mm deploy`.'
            ) from None
        self.config = parse_config(text, path)
        self.trained_on = DataProfile.from_meta(stored)

    def __call__(self, views: Views) -> NDArray[np.float32]:
        """One clip's ``(classes,)`` scores, pooled as the recognizer does."""
        # A CPU's caches hold one view's activations better than a batch's.
        logits = np.concatenate(
            [self.session.run(None, view)[0] for view in split_views(views)]
        )
        if self._multi_class:
            return expit(logits.max(0))
        if self._average == 'score':
            return softmax(logits.mean(0))
        return softmax(logits, 1).mean(0)


def open_session(path: str | Path) -> Any:
    """An ONNX Runtime session, with ``OMP_NUM_THREADS`` threads if set."""
    require('onnxruntime')
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    if not Path(path).is_file():
        raise FileNotFoundError(f'There is no ONNX model at {path}.')
    options = onnxruntime.SessionOptions()
    # Its own default counts the machine's cores, not those that we may use.
    threads = os.environ.get('OMP_NUM_THREADS', '')
    options.intra_op_num_threads = (
        int(threads) if threads.isdecimal() else cv2.getNumberOfCPUs()
    )
    try:
        return onnxruntime.InferenceSession(
            str(path), options, ['CPUExecutionProvider']
        )
    except (
        errors.Fail,
        errors.InvalidArgument,
        errors.InvalidGraph,
        errors.InvalidProtobuf,
        errors.NotImplemented,
    ) as error:
        raise ValueError(
            f'{path} is not a model that ONNX Runtime can run ({error}). '
            'Export it again with `safcar-mm deploy`.'
        ) from error
