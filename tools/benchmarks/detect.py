"""``Detector`` against a loop over MMDetection's ``inference_detector``.

Both sides get the same decoded frames, weights and test pipeline. With a
checkpoint, and the config's COCO test set on disk, the frames come from that
set and each side reports its AP. Otherwise they are generated.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine import DefaultScope
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from safcar_mm.acceleration.allocator import keep_freed_memory
from safcar_mm.acceleration.hardware import choose_device, resolve_precision
from safcar_mm.detection import Detector
from safcar_mm.detection.loading import read_config
from safcar_mm.detection.tracking import Detections

from .timing import Options, race, ratio

DEFAULT_CONFIG = 'faster_rcnn_r18_fpn_jhmdb'
FRAMES = {'cpu': 48, 'cuda': 256}

# A function from RGB frames to their boxes, and the model's class names.
Side = tuple[Callable[[list[np.ndarray]], list[Detections]], tuple[str, ...]]


def detect(options: Options) -> dict[str, Any]:
    config, checkpoint = model_files(options)
    device = choose_device(None)
    count = max(1, round(FRAMES[device.type] * options.scale))
    dataset = read_config(config).test_dataloader.dataset
    root = Path(dataset.get('data_root') or '')
    labelled = None
    if options.checkpoint and (root / dataset.ann_file).is_file():
        labelled = (root / dataset.ann_file, root / dataset.data_prefix.img)

    loaders = {'baseline': _stock, 'ours': partial(ours, precision='auto')}
    dtype = resolve_precision('auto', device)
    if dtype != torch.float32:
        loaders['ours_float32'] = partial(ours, precision='float32')
    contenders = {
        name: partial(run, partial(load, config, checkpoint), labelled, count)
        for name, load in loaders.items()
    }
    result = race(contenders, options.rounds)
    for name in loaders:
        side = result[name]
        side['frames_a_second'] = round(side['frames'] / side['seconds'], 2)
    equal = 'ours_float32' if 'ours_float32' in loaders else 'ours'
    return {
        **result,
        'speedup_equal_precision': ratio(result, 'baseline', equal),
        'precision': str(dtype).removeprefix('torch.'),
        'config': config,
        'weights': 'trained' if options.checkpoint else 'random',
        'data': str(labelled[0]) if labelled else 'generated',
    }


def model_files(options: Options) -> tuple[str, str]:
    """The config and the checkpoint to time."""
    config = options.config or DEFAULT_CONFIG
    checkpoint = options.checkpoint or _random_weights(config, options.scratch)
    return config, checkpoint


def _stock(config: str, checkpoint: str) -> Side:
    from mmdet.apis import inference_detector, init_detector

    device = str(choose_device(None))
    model = init_detector(read_config(config), checkpoint, 'random', device)

    def one(frame: np.ndarray) -> Detections:
        bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        boxes = inference_detector(model, bgr).pred_instances.numpy()
        return Detections(boxes.bboxes, boxes.scores, boxes.labels)

    return lambda frames: list(map(one, frames)), model.dataset_meta['classes']


def ours(config: str, checkpoint: str, precision: str) -> Side:
    # As the command does.
    keep_freed_memory()
    detector = Detector(config, checkpoint, precision=precision)
    return lambda frames: list(detector.detect(frames)), detector.class_names


def run(
    load: Callable[[], Side], labelled: tuple[Path, Path] | None, count: int
) -> Iterator[dict[str, Any] | None]:
    find_boxes, classes = load()
    if labelled:
        truth = COCO(labelled[0])
        ids = truth.getImgIds()
        ids = ids[:: max(1, len(ids) // count)][:count]
        paths = [labelled[1] / truth.imgs[n]['file_name'] for n in ids]
        frames = [cv2.imread(str(path))[..., ::-1].copy() for path in paths]
    else:
        random = np.random.default_rng(0)
        blobs = random.integers(0, 256, (count, 12, 16, 3), np.uint8)
        frames = [cv2.resize(blob, (320, 240)) for blob in blobs]
    found = find_boxes(frames)
    findings = {'frames': len(frames)}
    if labelled:
        findings |= _average_precision(truth, ids, found, classes)
    yield None
    while True:
        find_boxes(frames)
        yield findings


def _average_precision(
    truth: COCO, ids: list[int], found: list[Detections], classes: Any
) -> dict[str, Any]:
    category = {row['name']: number for number, row in truth.cats.items()}
    rows = [
        [image, x1, y1, x2 - x1, y2 - y1, score, category[classes[label]]]
        for image, boxes in zip(ids, found, strict=True)
        for (x1, y1, x2, y2), score, label in zip(
            boxes.xyxy, boxes.scores, boxes.labels, strict=True
        )
    ]
    if not rows:
        return {'ap': 0.0, 'ap50': 0.0}
    scorer = COCOeval(truth, truth.loadRes(np.array(rows)), 'bbox')
    scorer.params.imgIds = ids
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return {'ap': round(scorer.stats[0], 4), 'ap50': round(scorer.stats[1], 4)}


def _random_weights(config: str, folder: Path) -> str:
    from mmdet.registry import MODELS

    settings = read_config(config).model
    settings.backbone.init_cfg = None
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope('mmdet'):
        weights = MODELS.build(settings).state_dict()
    torch.save({'state_dict': weights}, folder / 'random.pth')
    return str(folder / 'random.pth')
