"""Exporting a checkpoint to ONNX, and checking the result."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from tqdm import tqdm

from safcar_mm.compat.requirements import require
from safcar_mm.datasets.box_track_dataset import BoxTrackDataset
from safcar_mm.evaluation.scores import summarise
from safcar_mm.files.whole import whole_file
from safcar_mm.inference import backends, onnx_graph
from safcar_mm.inference.backends import OnnxBackend, TorchBackend, Views
from safcar_mm.inference.predictor import Predictor
from safcar_mm.shipped_configs import find_config
from safcar_mm.tracks import BoxTracks
from safcar_mm.video import open_video, write_video

# Between the float32 logits of PyTorch and ONNX Runtime, over their largest.
_TOLERANCE = 1e-3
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
        int8: Quantise the backbone, calibrating on training clips.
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
    if torch.__version__ < '2.9':
        raise ImportError(
            f'Export needs PyTorch 2.9 or later, and this is '
            f'{torch.__version__}. Export in a newer environment.'
        )
    require('onnx', 'onnxruntime', 'onnxscript')
    import onnx

    with (
        whole_file(out, overwrite=overwrite) as partial,
        tempfile.TemporaryDirectory() as scratch,
    ):
        predictor = Predictor(checkpoint, device='cpu', precision='float32')
        backend = predictor.backend
        assert isinstance(backend, TorchBackend)
        if int8 and not predictor.needs_video:
            raise ValueError(
                f'{checkpoint} has no backbone to quantise. Leave out --int8.'
            )
        training = _dataset(predictor, config, 'train') if int8 else None
        any_slots = any(
            getattr(s, 'slots', 1) is None for s in predictor.steps
        )
        view = _blank_view(predictor, Path(scratch))
        example, *trials = (
            _random_inputs(view, batch, slots if any_slots else None)
            for batch, slots in ((2, 5), (1, 1), (3, 7))
        )
        expected = [_logits(backend.model, inputs) for inputs in trials]
        try:
            graph = onnx_graph.export_graph(
                backend.model, example, any_slots=any_slots, for_int8=int8
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            raise ValueError(
                f'PyTorch cannot export {checkpoint}: {cause} Predict with '
                'the checkpoint itself.'
            ) from error
        graph.metadata_props.add(
            key=backends.METADATA_KEY, value=backend.describe()
        )
        exact = Path(scratch, 'float32.onnx') if int8 else partial
        onnx.save(graph, exact)
        difference = _check(exact, trials, expected)
        if training is not None:
            views = _calibration_views(training, calibration_clips)
            onnx_graph.quantize_backbone(exact, partial, views)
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
        labels.append(clip['data_samples'].gt_label.numpy())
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
        views = dataset[int(index)]['inputs']
        yield backends.one_view(views, turn % backends.count_views(views))


def _blank_view(predictor: Predictor, scratch: Path) -> Views:
    """One view with the shapes and types that the pipeline gives."""
    shapes = set()
    for width in (64, 96):
        path = scratch / f'{width}.mp4'
        write_video(path, np.zeros((2, 48, width, 3), np.uint8), 12)
        clip: Any = dict(
            video=open_video(path), tracks=BoxTracks.from_rows([], [], [], [])
        )
        for step in predictor.steps:
            clip = step(clip)
        shapes.add(np.shape(clip['inputs'].get('imgs')))
    if len(shapes) > 1:
        raise ValueError(
            "The test pipeline's views take the shape of each video, and an "
            'ONNX model has one shape. Train with a pipeline that crops.'
        )
    return backends.one_view(clip['inputs'], 0)


def _random_inputs(view: Views, batch: int, slots: int | None) -> Views:
    rng = np.random.default_rng(batch)
    inputs = {key: value.repeat(batch, 0) for key, value in view.items()}
    if 'imgs' in inputs:
        inputs['imgs'] = rng.integers(
            256, size=inputs['imgs'].shape, dtype='B'
        )
    if 'boxes' in inputs:
        if slots:
            for key, axis in onnx_graph.SLOT_AXES.items():
                inputs[key] = inputs[key].take([0] * slots, axis)
        mask = inputs['box_mask'] = rng.random(inputs['box_mask'].shape) < 0.8
        corners = np.sort(rng.random((*mask.shape, 2, 2), np.float32), -2)
        inputs['boxes'] = corners.reshape(*mask.shape, 4) * mask[..., None]
        inputs['box_scores'] = rng.random(mask.shape, np.float32) * mask
        inputs['box_frames'] = np.indices(mask.shape[:2])[1]
    return inputs


@torch.no_grad()
def _logits(model: Any, inputs: Views) -> np.ndarray:
    tensors = {key: torch.from_numpy(value) for key, value in inputs.items()}
    return onnx_graph.ViewLogits(model)(tensors).numpy()


def _check(path: Path, trials: list[Views], expected: list) -> float:
    session = backends.open_session(path)
    found = np.concatenate([session.run(None, t)[0] for t in trials])
    wanted = np.concatenate(expected)
    difference = float(abs(found - wanted).max() / abs(wanted).max())
    if not difference <= _TOLERANCE:
        raise ValueError(
            f"The exported model's logits differ from PyTorch's by "
            f'{difference:.2%}, so it was not written. Predict with the '
            'checkpoint itself.'
        )
    return difference
