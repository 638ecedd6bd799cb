"""Exporting a checkpoint to ONNX, and scoring the result."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from safcar_mm.compat.requirements import require
from safcar_mm.datasets.box_track_dataset import BoxTrackDataset
from safcar_mm.evaluation.scores import summarise
from safcar_mm.files.whole import whole_file
from safcar_mm.inference import onnx_graph
from safcar_mm.inference.onnx_backend import OnnxBackend
from safcar_mm.inference.predictor import Predictor
from safcar_mm.shipped_configs import find_config
from safcar_mm.views.packing import Views, split_views

# What says which clips a dataset has. A stored config may set nothing else.
_DATASET_KEYS = (
    *('ann_file', 'classes', 'data_prefix', 'data_root', 'indices'),
    *('multi_class', 'split', 'track_store'),
)


def deploy_model(
    checkpoint: str | Path,
    out: str | Path,
    *,
    int8: bool = False,
    config: str | Path | None = None,
    calibration_clips: int = 64,
    overwrite: bool = False,
) -> float:
    """Write an ONNX model that ``Predictor`` runs.

    Args:
        int8: Quantise the backbone. A convolutional one is calibrated on
            training clips.
        config: Where the clips are, if not where the checkpoint's own config
            says. Only its datasets are read.
        calibration_clips: How many, spread evenly over the training list.
        overwrite: Replace ``out`` if it exists.

    Returns:
        The largest difference between the logits of PyTorch and of the
        float32 graph, on generated inputs, as a share of the largest logit.
    """
    if Path(out).suffix != '.onnx':
        raise ValueError(f'{out} must end in .onnx, so that predict knows it.')
    if calibration_clips < 1:
        raise ValueError(
            f'calibration_clips is {calibration_clips}; it must be 1 or more.'
        )
    require('onnx', 'onnxruntime', 'onnxscript')
    with whole_file(out, overwrite=overwrite) as partial:
        predictor = Predictor(checkpoint, device='cpu', precision='float32')
        backbone = predictor.backend.model.backbone
        if int8 and backbone is None:
            raise ValueError(
                f'{checkpoint} has no backbone to quantise. Leave out --int8.'
            )
        calibrates = int8 and onnx_graph.is_convolutional(backbone)
        training = _dataset(predictor, config, 'train') if calibrates else None
        difference = onnx_graph.export_checked(
            predictor, partial, for_int8=int8
        )
        if training is not None:
            views = _calibration_views(training, calibration_clips)
            onnx_graph.quantize_backbone(partial, partial, views)
        elif int8:
            onnx_graph.quantize_linear_layers(partial)
    return difference


def evaluate_deployment(
    checkpoint: str | Path,
    model: str | Path,
    *,
    config: str | Path | None = None,
) -> dict[str, dict[str, float]]:
    """Score a checkpoint, in float32, and its export on the test clips.

    Returns:
        For ``pytorch`` and ``onnx``, the figures of ``tools/test.py``.
    """
    predictor = Predictor(checkpoint, precision='float32')
    sides = {'pytorch': predictor.backend, 'onnx': OnnxBackend(model)}
    dataset = _dataset(predictor, config, 'test')
    if dataset.classes != predictor.class_names:
        raise ValueError(
            f'The classes of {dataset.ann_file} are not those of '
            f'{checkpoint}, in order. Use the list that it was trained with.'
        )
    rows, labels = [], []
    for index in tqdm(range(len(dataset)), 'evaluate', disable=None):
        clip = dataset[index]
        rows.append([side(clip['inputs']) for side in sides.values()])
        labels.append(clip['data_samples']['gt_label'])
    targets = np.array(labels)
    targets = targets > 0 if dataset.multi_class else targets[:, 0]
    return {
        name: summarise(scores, targets)
        for name, scores in zip(sides, np.swapaxes(rows, 0, 1), strict=True)
    }


def _dataset(
    predictor: Predictor, config: str | Path | None, phase: str
) -> BoxTrackDataset:
    """The clips of a phase, through the pipeline that prediction uses."""
    settings: Any = predictor.backend.config
    if config:
        settings = Config.fromfile(find_config(str(config)))
    source = config or "the checkpoint's config"
    try:
        given = settings[f'{phase}_dataloader']['dataset']
        return BoxTrackDataset(
            **{key: given[key] for key in _DATASET_KEYS if key in given},
            pipeline=predictor.steps,
            test_mode=True,
        )
    except (KeyError, TypeError, FileNotFoundError) as error:
        raise ValueError(
            f'The {phase} clips of {source} cannot be read: {error}. Give '
            f'--config a config whose {phase}_dataloader finds them.'
        ) from error


def _calibration_views(
    dataset: BoxTrackDataset, count: int
) -> Iterator[Views]:
    indices = np.unique(np.linspace(0, len(dataset) - 1, count).astype(int))
    for turn, index in enumerate(tqdm(indices, 'calibrate', disable=None)):
        views = split_views(dataset[int(index)]['inputs'])
        yield views[turn % len(views)]
