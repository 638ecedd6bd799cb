"""One view of any MMAction2 backbone: clips in, grids of features out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from mmaction.registry import MODELS
from torch import Tensor, nn

from safcar_mm.acceleration.fast_path import accelerate
from safcar_mm.acceleration.gpu_training import GraphCompiler
from safcar_mm.models.backbones import image_models

# (stage, pathway, grid) to a grid of the same (B, T, H, W, C) shape.
GridEditor = Callable[[int, int, Tensor], Tensor]
LAST_STAGE = -1


@dataclass
class VideoStream:
    """A backbone, with the layout of its input and the way to call it."""

    backbone: nn.Module
    format_shape: str
    compiler: GraphCompiler

    def __call__(self, inputs: Mapping[str, Tensor]) -> Any:
        """The backbone's output for ``imgs``, or as it was cached."""
        if 'imgs' not in inputs:
            return video_input(inputs).flatten(0, 1).movedim(-1, 1).float()
        clips = inputs['imgs']
        check_num_frames(self.backbone, 'backbone', clips.shape[1])
        # Both are views, so the pixels stay channels-last.
        if self.format_shape == 'NCHW':
            pixels = clips.flatten(0, 1).permute(0, 3, 1, 2)
        else:
            pixels = clips.permute(0, 4, 1, 2, 3)
        return self.compiler(self.backbone, pixels)


def video_input(inputs: Mapping[str, Tensor]) -> Any:
    """``(B, T, H, W, C)`` pixels or cached features; None for neither."""
    return inputs.get('imgs', inputs.get('frame_features'))


def build_backbone(config: dict, *, fused: bool = False) -> nn.Module:
    """A registered backbone or an image model, on the fast path."""
    if name := image_models.name_of(config.get('type')):
        backbone: Any = image_models.build(name, config, pooled=not fused)
    else:
        backbone = MODELS.build(config)
    if getattr(backbone, 'pretrained2d', False) and not backbone.pretrained:
        # TSM and Swin would try to load the file `None`.
        backbone.pretrained2d = False
    accelerate(backbone)
    # This applies `frozen_stages`, before an optimizer or a wrapper is built.
    backbone.train()
    return backbone


def check_num_frames(part: nn.Module, name: str, num_frames: int) -> None:
    """Refuse a count that would shift or average across different videos."""
    expected = getattr(part, 'num_segments', None)
    if expected not in (None, num_frames):
        raise ValueError(
            f'The pipeline samples {num_frames} frames and '
            f'{name}.num_segments is {expected}. Make them agree.'
        )


def edit_features(
    features: Any, num_clips: int, edit: Callable[[int, Tensor], Tensor]
) -> Any:
    """Pass each tensor of a backbone's output through ``edit``, as a grid.

    ``edit`` gets the tensor's number (SlowFast has two) and its
    ``(B, T, H, W, C)`` view. The output keeps its nesting and shapes.
    """
    pathways = count()

    def visit(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return type(x)(visit(item) for item in x)
        channels_last = x.movedim(1, -1)
        size_hw = x.shape[-2:] if x.ndim > 3 else (1, 1)
        grid = channels_last.reshape(num_clips, -1, *size_hw, x.shape[1])
        edited = edit(next(pathways), grid)
        return edited.reshape(channels_last.shape).movedim(-1, 1)

    return visit(features)


def residual_stages(backbone: Any) -> list[list[nn.Module]]:
    """A ResNet's stages, each with one module a pathway; else nothing."""
    pathways = (
        [backbone.slow_path, backbone.fast_path]
        if hasattr(backbone, 'slow_path')
        else [backbone]
    )
    names = getattr(pathways[0], 'res_layers', [])
    return [[getattr(path, name) for path in pathways] for name in names]


def stage_channels(backbone: nn.Module) -> list[list[int]]:
    """The output width of each module of :func:`residual_stages`."""
    return [list(map(_out_channels, s)) for s in residual_stages(backbone)]


@contextmanager
def editing_stages(
    backbone: nn.Module,
    stages: Sequence[int],
    num_clips: int,
    edit: GridEditor,
) -> Iterator[None]:
    """While active, the outputs of ``stages`` pass through ``edit``."""

    def hook(stage: int, pathway: int, *call: Any) -> Tensor:
        return edit_features(
            call[-1], num_clips, lambda _, grid: edit(stage, pathway, grid)
        )

    modules = residual_stages(backbone)
    with ExitStack() as hooks:
        for stage in stages:
            for pathway, module in enumerate(modules[stage]):
                own = partial(hook, stage, pathway)
                hooks.enter_context(module.register_forward_hook(own))
        yield


def _out_channels(stage: nn.Module) -> int:
    kinds = nn.Conv2d, nn.Conv3d
    return max(m.out_channels for m in stage.modules() if isinstance(m, kinds))
