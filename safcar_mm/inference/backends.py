"""A trained model from one file, run by PyTorch or by ONNX Runtime."""

import json
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from safcar_mm.acceleration.hardware import choose_device, resolve_precision
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.compat.requirements import require
from safcar_mm.inference.stored_config import build_model, parse_config
from safcar_mm.models.recognizers.objective import pool_views
from safcar_mm.models.recognizers.safcar_recognizer import COMBINED
from safcar_mm.tracks.profile import DataProfile

Views = Mapping[str, NDArray]
"""What ``PackBoxTrackInputs`` makes of one clip: each has ``V`` rows."""
METADATA_KEY = 'safcar_mm'


class TorchBackend:
    """A checkpoint.

    Attributes:
        model: The recognizer, ready to predict.
        config_text: The config that trained it.
        config: The same, as plain data.
        class_names: In the order of the scores.
        trained_on: What its training clips were like, if it says.
    """

    # Weights made in a caller's inference mode would miss the fast path.
    @torch.inference_mode(False)
    def __init__(
        self,
        path: str | Path,
        device: str | torch.device | None = None,
        precision: str | None = None,
    ) -> None:
        device = choose_device(device)
        match read_checkpoint(path):
            case {'meta': {'cfg': text} as meta, 'state_dict': dict(weights)}:
                self.config_text, self.config = text, parse_config(text, path)
            case _:
                raise ValueError(
                    f'{path} carries no config and weights. Use a checkpoint '
                    'that `safcar-mm train` wrote.'
                )
        self.trained_on = DataProfile.from_meta(meta)
        self.model = build_model(self.config, path)
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            fault = str(error).splitlines()[-1].strip()[:200]
            raise ValueError(
                f'The weights in {path} do not fit its config: {fault} Use '
                'the version of safcar_mm that trained it.'
            ) from error
        self.class_names = self.model.names.get('class_names', ())
        if len(self.class_names) != self.model.head.num_classes:
            raise ValueError(
                f'{path} does not name its classes. Use a checkpoint that was '
                'trained on a BoxTrackDataset.'
            )
        if precision:
            resolve_precision(precision, device)
            self.model.precision = precision
        self.model.to(device).eval()

    @torch.no_grad()
    def __call__(self, views: Views) -> NDArray[np.float32]:
        """One clip's ``(classes,)`` scores."""
        batch = {k: torch.tensor(v)[None] for k, v in views.items()}
        inputs = self.model.data_preprocessor({'inputs': batch})['inputs']
        scores = self.model.probabilities(inputs, count_views(views))
        return scores[COMBINED][0].cpu().numpy()

    def describe(self) -> str:
        """What :class:`OnnxBackend` needs beside the graph, as JSON."""
        head = self.model.head
        return json.dumps(
            {
                'config': self.config_text,
                'class_names': self.class_names,
                'multi_class': head.multi_class,
                'average_clips': head.average_clips,
                'dataset_meta': {
                    'profile': self.trained_on and self.trained_on.to_data()
                },
            }
        )


class OnnxBackend:
    """A file that ``safcar-mm deploy`` wrote. It runs on the CPU."""

    def __init__(self, path: str | Path) -> None:
        self.session = open_session(path)
        try:
            metadata = self.session.get_modelmeta().custom_metadata_map
            stored = json.loads(metadata[METADATA_KEY])
            text, self.class_names = stored['config'], stored['class_names']
            self._head = SimpleNamespace(
                multi_class=stored['multi_class'],
                average_clips=stored['average_clips'],
            )
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f'{path} carries no config and class names. Export it with '
                '`safcar-mm deploy`.'
            ) from None
        self.config = parse_config(text, path)
        self.trained_on = DataProfile.from_meta(stored)

    def __call__(self, views: Views) -> NDArray[np.float32]:
        """One clip's ``(classes,)`` scores."""
        # A CPU's caches hold one view's activations better than a batch's.
        logits = [
            self.session.run(None, one_view(views, number))[0]
            for number in range(count_views(views))
        ]
        stacked = torch.from_numpy(np.concatenate(logits))
        return pool_views(self._head, stacked, len(logits))[0].numpy()


def count_views(views: Views) -> int:
    """How many views a clip has."""
    return len(next(iter(views.values())))


def one_view(views: Views, number: int) -> dict[str, NDArray]:
    """A clip of that view alone."""
    return {key: value[number : number + 1] for key, value in views.items()}


def open_session(path: str | Path) -> Any:
    """An ONNX Runtime session, with as many threads as PyTorch has."""
    require('onnxruntime')
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    if not Path(path).is_file():
        raise FileNotFoundError(f'There is no ONNX model at {path}.')
    options = onnxruntime.SessionOptions()
    # Its own default counts the machine's cores, not those that we may use.
    options.intra_op_num_threads = torch.get_num_threads()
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
