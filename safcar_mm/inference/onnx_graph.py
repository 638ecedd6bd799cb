"""A recognizer as an ONNX graph, in float32 or with an int8 backbone."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmaction.models.backbones.resnet_tsm import TemporalShift
from torch import Tensor, nn

from safcar_mm.inference.backends import Views
from safcar_mm.models.recognizers.safcar_recognizer import COMBINED

# The axis of each input that counts track slots.
SLOT_AXES = {'boxes': 2, 'box_mask': 2, 'box_scores': 2, 'box_categories': 1}
_OPSET = 18
# Operators that stay in int8 when their data comes from the backbone, and
# how many of their inputs are data.
_PASSES_INT8 = {
    'Add': 2,
    'MaxPool': 1,
    'Relu': 1,
    'Reshape': 1,
    'Transpose': 1,
}


class ViewLogits(nn.Module):
    """From the packed inputs of ``B`` views to ``(B, classes)`` logits."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        if 'imgs' in inputs:
            pixels = self.model.data_preprocessor.normalise(inputs['imgs'])
            inputs = dict(inputs, imgs=pixels)
        return self.model.logits(inputs)[COMBINED]


class _ShiftByConvolution(TemporalShift):
    """The shift as a depthwise convolution over time, with one-hot kernels.

    ONNX Runtime runs that in int8 and channels-last, like its neighbours, and
    cancels the transposes here. Slices and pads would leave int8.
    """

    kernels: Tensor

    def shift(self, x: Tensor, num_segments: int, shift_div: int) -> Tensor:
        channels, height, width = x.shape[1:]
        if not hasattr(self, 'kernels'):
            fold = channels // shift_div
            taps = [2] * fold + [0] * fold + [1] * (channels - 2 * fold)
            self.register_buffer('kernels', torch.eye(3)[taps, None, :, None])
        shape = (-1, num_segments, height * width, channels)
        clips = x.permute(0, 2, 3, 1).reshape(shape).permute(0, 3, 1, 2)
        clips = F.conv2d(clips, self.kernels, padding=(1, 0), groups=channels)
        frames = clips.permute(0, 2, 3, 1).reshape(-1, height, width, channels)
        return frames.permute(0, 3, 1, 2)


def export_graph(
    model: Any, example: Views, *, any_slots: bool, for_int8: bool
) -> Any:
    """The ``ModelProto`` of :class:`ViewLogits`, for any batch size.

    Args:
        model: A recognizer in float32, on the CPU.
        example: Inputs with more than one view, and slot if ``any_slots``.
        any_slots: Whether the number of slots is free too.
        for_int8: Shape the graph for :func:`quantize_backbone`.
    """
    inputs = {key: torch.from_numpy(value) for key, value in example.items()}
    axes = {key: {0: 'batch'} for key in inputs}
    if any_slots:
        for key, axis in SLOT_AXES.items():
            axes[key][axis] = 'slots'
    shifts = [m for m in model.modules() if isinstance(m, TemporalShift)]
    if for_int8:
        for shift in shifts:
            shift.__class__ = _ShiftByConvolution
    graph = ViewLogits(model).eval()
    with torch.no_grad(), _quietly():
        graph(inputs)  # Makes the shifts' kernels.
        program: Any = torch.onnx.export(
            graph,
            kwargs={'inputs': inputs},
            dynamic_shapes={'inputs': axes},
            input_names=list(inputs),
            output_names=['logits'],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    proto = program.model_proto
    for node in proto.graph.node:
        # Stack traces, with the paths of this machine.
        del node.metadata_props[:]
    return proto


def quantize_backbone(
    source: Path, out: Path, calibration: Iterable[Views]
) -> None:
    """Quantise the backbone's convolutions and what lies between them.

    Weights get 7 bits: with 8, the sums of products overflow on x86 CPUs that
    lack VNNI, and one file should give the same scores everywhere.
    """
    import onnx
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        views = iter(calibration)

        def get_next(self) -> Views | None:
            return next(self.views, None)

    nodes = _backbone_nodes(onnx.load(source).graph)
    if not nodes:
        raise ValueError(
            'The model has no convolutional backbone to quantise. Leave out '
            '--int8.'
        )
    with _quietly():
        quantization.quantize_static(
            source,
            out,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=['Conv', *_PASSES_INT8],
            nodes_to_quantize=nodes,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )


def _backbone_nodes(graph: Any) -> list[str]:
    names = []
    tensors: set[str] = set()
    for node in graph.node:
        if node.op_type == 'Conv':
            inside = '.backbone.' in node.input[1]
        else:
            data = node.input[: _PASSES_INT8.get(node.op_type, 0)]
            inside = bool(data) and tensors.issuperset(data)
        if inside:
            names.append(node.name)
            tensors.update(node.output)
    return names


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's advice to its own developers."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')
            yield
    finally:
        logging.disable(previous)
