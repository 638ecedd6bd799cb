"""A recognizer as an ONNX graph, in float32 or with an int8 backbone."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmaction.models.backbones.resnet_tsm import TemporalShift
from torch import Tensor, nn
from torch.utils.data import default_convert

from safcar_mm.inference import onnx_check
from safcar_mm.inference.onnx_backend import METADATA_KEY
from safcar_mm.inference.predictor import Predictor
from safcar_mm.models.heads.classifiers import COMBINED
from safcar_mm.views.packing import Views

_OPSET = 18
# What the names of the backbone's nodes start with.
_BACKBONE = 'backbone/'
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


def export_checked(
    predictor: Predictor, out: Path, *, for_int8: bool
) -> float:
    """Write :class:`ViewLogits` for any batch size, and ``check_graph`` it.

    Args:
        predictor: Of a checkpoint, in float32 and on the CPU.
        for_int8: Shape the graph for :func:`quantize_backbone`.
    """
    if torch.__version__ < '2.9':
        raise ImportError(
            f'Export needs PyTorch 2.9 or later, and this is '
            f'{torch.__version__}. Export in a newer environment.'
        )
    any_slots = any(getattr(s, 'slots', 1) is None for s in predictor.steps)
    with tempfile.TemporaryDirectory() as scratch:
        view = onnx_check.blank_view(predictor.steps, Path(scratch))
    # The exporter would fix an axis whose example has length 1.
    example, *trials = (
        onnx_check.random_inputs(view, batch, slots if any_slots else None)
        for batch, slots in ((2, 5), (1, 1), (3, 7))
    )
    axes = {key: {0: 'batch'} for key in example}
    if any_slots:
        for key, axis in onnx_check.SLOT_AXES.items():
            axes[key][axis] = 'slots'
    graph = ViewLogits(predictor.backend.model).eval()
    with torch.no_grad(), _quietly():
        expected = [graph(default_convert(trial)).numpy() for trial in trials]
        for module in graph.modules():
            if for_int8 and isinstance(module, TemporalShift):
                module.__class__ = _ShiftByConvolution
        proto = _export(graph, default_convert(example), axes, predictor.name)
    proto.metadata_props.add(
        key=METADATA_KEY, value=predictor.backend.describe()
    )
    out.write_bytes(proto.SerializeToString())
    return onnx_check.check_graph(out, trials, expected)


def _export(graph: ViewLogits, inputs: dict, axes: dict, name: str) -> Any:
    graph(inputs)  # Makes the shifts' kernels.
    try:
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
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise ValueError(
            f'PyTorch cannot export {name}: {cause} Predict with the '
            'checkpoint itself.'
        ) from error
    proto = program.model_proto
    for node in proto.graph.node:
        notes = {note.key: note.value for note in node.metadata_props}
        if 'model.backbone' in notes.get('namespace', ''):
            node.name = _BACKBONE + node.name
        # Stack traces, with the paths of this machine.
        del node.metadata_props[:]
    return proto


def is_convolutional(backbone: nn.Module) -> bool:
    """Whether convolutions hold most of its weights."""
    weights = list(backbone.parameters())
    in_kernels = sum(w.numel() for w in weights if w.ndim > 3)
    return 2 * in_kernels > sum(w.numel() for w in weights)


def quantize_linear_layers(path: Path) -> None:
    """Quantise a transformer's weights in place, with 7 bits as below.

    Its activations have outliers, so their ranges are found as it runs.
    """
    import onnx
    from onnxruntime import quantization

    names = [node.name for node in onnx.load(path).graph.node]
    with _quietly():
        quantization.quantize_dynamic(
            path,
            path,
            op_types_to_quantize=['MatMul'],
            nodes_to_quantize=[n for n in names if n.startswith(_BACKBONE)],
            per_channel=True,
            reduce_range=True,
        )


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
