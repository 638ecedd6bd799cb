"""One video at a time, with the model loaded: ``predict`` and ``deploy``.

Every side sees the same six views of eight 256-pixel frames, decoding
included. Ours also loads boxes and fuses them.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from benchmarks.clips import make_clips
from benchmarks.timing import Options, race, ratio
from safcar_mm.acceleration.allocator import keep_freed_memory
from safcar_mm.acceleration.hardware import choose_device, resolve_precision

_CLIPS = 4


def predict(options: Options) -> dict[str, Any]:
    """``Predictor`` against ``inference_recognizer``, on a GPU if any."""
    videos, _, checkpoint = _apart(prepare, options)
    sides = {
        'ours': partial(ours, videos, checkpoint, 'auto'),
        'baseline': partial(_stock, videos, None),
    }
    exact = 'ours'
    if resolve_precision('auto', choose_device(None)) != torch.float32:
        exact = 'ours_float32'
        sides[exact] = partial(ours, videos, checkpoint, 'float32')
    result = race(sides, options.rounds)
    equal = ratio(result, 'baseline', exact)
    return {'speedup_equal_precision': equal, 'videos': len(videos), **result}


def deploy(options: Options) -> dict[str, Any]:
    """Our int8 ONNX model against ``inference_recognizer``, on the CPU."""
    videos, int8, float32, stock = _apart(_export, options)
    result = race(
        {
            'ours': partial(ours, videos, int8, None),
            'ours_float32': partial(ours, videos, float32, None),
            'baseline': partial(_stock, videos, 'cpu'),
            'baseline_int8': partial(_stock_onnx, videos, stock),
        },
        options.rounds,
    )
    return {
        'speedup_equal_precision': ratio(result, 'baseline', 'ours_float32'),
        'speedup_over_stock_int8': ratio(result, 'baseline_int8', 'ours'),
        'videos': len(videos),
        **result,
    }


def _apart(set_up: Callable[[Options], Any], options: Options) -> Any:
    """Run in another process: contenders inherit this one's peak memory.

    Its logs go to standard error, away from the JSON.
    """
    with ProcessPoolExecutor(1, get_context('spawn'), os.dup2, (2, 1)) as pool:
        return pool.submit(set_up, options).result()


def _export(options: Options) -> tuple[list[Path], Path, Path, Path]:
    from safcar_mm.apis import deploy_model

    videos, config, checkpoint = prepare(options)
    int8, float32, stock = (
        options.scratch / f'{name}.onnx' for name in ('int8', 'float', 'stock')
    )
    deploy_model(checkpoint, int8, int8=True, config=config)
    deploy_model(checkpoint, float32)
    _export_stock(videos, stock)
    return videos, int8, float32, stock


def prepare(options: Options) -> tuple[list[Path], Path, Path]:
    """The videos of a round, a config that finds them, and a checkpoint."""
    from mmengine import Config

    from safcar_mm import config_path
    from safcar_mm.inference.torch_backend import build_model

    count = max(1, round(_CLIPS * options.scale))
    data = make_clips(options.scratch / 'data', count)
    videos = [data / 'videos' / f'{number}.webm' for number in range(count)]
    config = Config.fromfile(config_path('safcar_tsm_r50_comp'))
    config.train_dataloader.dataset.data_root = str(data)
    config_file = options.scratch / 'config.py'
    config.dump(config_file)
    if options.checkpoint:
        return videos, config_file, Path(options.checkpoint)
    model = build_model(config.to_dict(), config_file)
    names = [f'class {number}' for number in range(model.head.num_classes)]
    model.names = {'class_names': names}
    checkpoint = options.scratch / 'random.pth'
    torch.save(
        {
            'meta': {'cfg': config.pretty_text},
            'state_dict': model.state_dict(),
        },
        checkpoint,
    )
    return videos, config_file, checkpoint


def _rounds(videos: list[Path], run: Callable[[Path], Any]) -> Iterator[None]:
    run(videos[0])
    while True:
        yield
        for video in videos:
            run(video)


def ours(
    videos: list[Path], checkpoint: Path, precision: str | None
) -> Iterator[None]:
    from safcar_mm.apis import Predictor
    from safcar_mm.tracks import TrackStore

    # As the command does.
    keep_freed_memory()
    predictor = Predictor(checkpoint, precision=precision)
    store = TrackStore(videos[0].parents[1] / 'gt.tracks')
    return _rounds(videos, lambda v: predictor.predict(v, store[v.stem]))


def _stock_model(device: str | None) -> tuple[Any, Any]:
    """Stock TSM with random weights, and its test pipeline."""
    from mmaction.apis import init_recognizer
    from mmengine.dataset import Compose
    from mmengine.hub import get_config

    from benchmarks.setups import STOCK

    device = device or ('cuda' if torch.cuda.is_available() else 'cpu')
    model = init_recognizer(get_config(STOCK['tsm']), device=device)
    return model, Compose(model.cfg.test_pipeline)


def _stock(videos: list[Path], device: str | None) -> Iterator[None]:
    from mmaction.apis import inference_recognizer

    model, pipeline = _stock_model(device)
    return _rounds(
        videos,
        lambda v: inference_recognizer(
            model, str(v), pipeline
        ).pred_score.cpu(),
    )


def _stock_views(model: Any, pipeline: Any, video: Path) -> list[dict]:
    from mmengine.dataset import pseudo_collate

    clip = pipeline(dict(filename=str(video), start_index=0, modality='RGB'))
    frames = model.data_preprocessor(pseudo_collate([clip]))['inputs'][0]
    views = frames.split(model.backbone.num_segments)
    return [{'frames': view.numpy()} for view in views]


def _export_stock(videos: list[Path], out: Path) -> None:
    """Stock TSM, through the same exporter and the same quantiser."""

    from safcar_mm.inference.onnx_graph import quantize_backbone

    class Logits(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, frames: torch.Tensor) -> torch.Tensor:
            return self.model.cls_head(
                self.model.backbone(frames), len(frames)
            )

    model, pipeline = _stock_model('cpu')
    views = [_stock_views(model, pipeline, video)[0] for video in videos]
    exact = out.with_name('stock_float.onnx')
    example = torch.from_numpy(views[0]['frames'])
    torch.onnx.export(
        Logits(model).eval(),
        (example,),
        exact,
        dynamo=True,
        external_data=False,
        verbose=False,
    )
    quantize_backbone(exact, out, views)


def _stock_onnx(videos: list[Path], path: Path) -> Iterator[None]:
    from safcar_mm.inference.onnx_backend import open_session

    model, pipeline = _stock_model('cpu')
    session = open_session(path)

    def run(video: Path) -> None:
        for view in _stock_views(model, pipeline, video):
            session.run(None, view)

    return _rounds(videos, run)
