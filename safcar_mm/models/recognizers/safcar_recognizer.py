"""The recognizer."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from typing import Any

import torch
from mmaction.models import CrossEntropyLoss
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.dist import get_world_size
from torch import Tensor, nn

from safcar_mm.acceleration.fast_path import run_compiled
from safcar_mm.acceleration.hardware import resolve_precision
from safcar_mm.models.backbones import adapter
from safcar_mm.models.encoders.box_inputs import BoxInputs
from safcar_mm.models.heads.fused_head import FusedHead
from safcar_mm.models.recognizers import objective, parts
from safcar_mm.models.recognizers.checkpoint_guard import CheckpointGuard
from safcar_mm.models.recognizers.two_stream import FusedPass, StreamFeatures

Inputs = Mapping[str, Tensor]
# The key of the logits that the prediction is made from.
COMBINED = 'cls'
# Enough to keep a CPU's matrix products efficient; more overflow its caches.
_CPU_PIXELS_AT_ONCE = 8 * 224 * 224


@MODELS.register_module()
class SAFCARRecognizer(CheckpointGuard):
    """Recognises actions from video, box tracks or both.

    As in the paper, the classifier is linear in the pooled features of both
    pathways. Its video half is ``cls_head`` and its box half is in
    ``si_head``, so that MMAction2's checkpoints load unchanged.

    Args:
        backbone: Any MMAction2 backbone. Leave it out for boxes alone.
        cls_head: The backbone's usual head.
        si_head: A ``SITCNHead``. Leave it out for video alone. It takes the
            number of classes from ``cls_head``.
        neck: A ``SAFNeck``; needed with two streams.
        fused_head: Arguments of ``FusedHead``. With it, boxes, video and
            their fusion each have a classifier and a loss, and either stream
            may be missing.
        precision: ``auto`` runs the backbone and the fusion in bfloat16
            where the hardware has it; or ``float32``, or ``bfloat16``.
        compile_backbone: On a GPU, train the backbone through
            ``torch.compile``, which takes a minute or two at the start. It
            is skipped under several processes or gradient accumulation, for
            a batch unlike the first, and where fusion reads inner stages.
        freeze_features: Train the classifiers alone, for few-shot transfer.
            BatchNorm statistics are frozen too.
        data_preprocessor: Arguments of ``BoxTrackDataPreprocessor``, which
            also takes the place of an inherited ``ActionDataPreprocessor``.
        train_cfg: Unused; MMAction2's configs set it to ``None``.
        test_cfg: ``max_testing_views`` bounds the views run at once.
    """

    def __init__(
        self,
        backbone: dict | None = None,
        cls_head: dict | None = None,
        si_head: dict | None = None,
        neck: dict | None = None,
        fused_head: dict | None = None,
        precision: str = 'auto',
        compile_backbone: bool = False,
        freeze_features: bool = False,
        data_preprocessor: dict | None = None,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
    ) -> None:
        super().__init__(parts.preprocessor_config(data_preprocessor))
        parts.check(backbone, cls_head, si_head, neck, fused_head)
        resolve_precision(precision, 'cpu')
        self.precision = precision
        self.max_testing_views = (test_cfg or {}).get('max_testing_views')
        self.backbone: Any = parts.build_backbone(backbone)
        if si_head and cls_head:
            si_head = {'num_classes': cls_head['num_classes'], **si_head}
        self.si_head = parts.build_optional(si_head)
        self.neck: Any = None
        self.fused_head: Any = None
        self._watched_stages: list[int] = []
        if neck and cls_head:
            self._build_fusion(neck, fused_head, cls_head)
        # Built last: TSM's optimizer policy takes the last linear layer for
        # the classifier.
        self.cls_head: Any = parts.build_optional(cls_head)
        if self.head.multi_class and isinstance(
            self.head.loss_cls, CrossEntropyLoss
        ):
            raise ValueError(
                'multi_class=True needs a loss over sigmoids: '
                "loss_cls=dict(type='BCELossWithLogits')."
            )
        self.compile_backbone = compile_backbone
        self._compiled_shape: torch.Size | None = None
        self.freeze_features = freeze_features
        if freeze_features:
            self.requires_grad_(False)
            for classifiers in self.classifiers().values():
                for classifier in classifiers:
                    classifier.requires_grad_(True)

    def _build_fusion(
        self, neck: dict, fused_head: dict | None, cls_head: dict
    ) -> None:
        widths = adapter.stage_channels(self.backbone)
        widths = widths or [[cls_head['in_channels']]]
        self.neck = MODELS.build(
            dict(
                neck, si_channels=self.si_head.channels, video_channels=widths
            )
        )
        if fused_head is not None:
            self._watched_stages = list(range(len(widths)))[-2:-1]
            self.fused_head = FusedHead(
                cls_head['num_classes'],
                self.si_head.in_channels,
                sum(map(sum, widths[-2:])),
                **fused_head,
            )

    @property
    def head(self) -> Any:
        """The head whose loss and view pooling apply to every stream."""
        return self.cls_head or self.si_head

    def classifiers(self) -> dict[str, list[nn.Linear]]:
        """For each set of logits, the linear layers that sum to it."""
        if self.fused_head:
            return {
                'boxes': self.si_head.classifiers(),
                'video': [self.cls_head.fc_cls],
                'fused': [self.fused_head.fc_cls],
            }
        video = [self.cls_head.fc_cls] if self.cls_head else []
        boxes = self.si_head.classifiers() if self.si_head else []
        return {COMBINED: video + boxes}

    def train(self, mode: bool = True) -> 'SAFCARRecognizer':
        super().train(mode)
        if self.freeze_features:
            encoder = self.si_head and self.si_head.encoder
            norm = self.fused_head and self.fused_head.norm
            for part in filter(
                None, (self.backbone, self.neck, encoder, norm)
            ):
                part.eval()
        return self

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        if getattr(optim_wrapper, '_accumulative_counts', 1) > 1:
            # Replaying a CUDA graph overwrites the gradients of the last step.
            self.compile_backbone = False
        return super().train_step(data, optim_wrapper)

    def forward(
        self,
        inputs: Inputs,
        data_samples: Sequence[ActionDataSample] | None = None,
        mode: str = 'tensor',
        stage: str = 'backbone',
    ) -> Any:
        """Run one of MMEngine's three modes.

        Args:
            inputs: ``imgs`` and the entries of ``BoxInputs``, as
                ``BoxTrackDataPreprocessor`` gives them.
            data_samples: One a clip, for ``loss`` and ``predict``.
            mode: ``loss``, ``predict`` or ``tensor``.
            stage: What ``tensor`` returns: ``StreamFeatures`` before
                (``backbone``) or after (``neck``) late fusion, or the logits
                of each view (``head``).
        """
        if mode == 'tensor' and stage == 'head':
            return self.logits(inputs)[COMBINED]
        if mode == 'tensor' and stage in ('backbone', 'neck'):
            return self.extract_feat(inputs)[stage == 'neck']
        if mode == 'loss' and data_samples:
            return self.loss(inputs, data_samples)
        if mode == 'predict' and data_samples:
            return self.predict(inputs, data_samples)
        raise ValueError(
            f'Got mode={mode!r} and stage={stage!r}. Use loss or predict with '
            'data_samples, or tensor with stage backbone, neck or head.'
        )

    def extract_feat(
        self, inputs: Inputs
    ) -> tuple[StreamFeatures, StreamFeatures]:
        """The streams' features, before and after late fusion."""
        pixels, boxes = self._streams(inputs)
        features = StreamFeatures(None, None)
        if pixels is not None:
            with self._autocast(pixels.device):
                if boxes is not None:
                    fused_pass = FusedPass(self.si_head, self.neck, boxes)
                    return fused_pass.run(
                        self.backbone,
                        self._run_backbone,
                        pixels,
                        self._watched_stages,
                    )
                features = StreamFeatures(self._run_backbone(pixels), None)
        elif boxes is not None:
            tracks = self.si_head.encode(boxes)
            features = StreamFeatures(
                None, tracks.tokens(), summary=tracks.summary
            )
        return features, features

    def logits(
        self, inputs: Inputs, *, by_branch: bool = False
    ) -> dict[str, Tensor]:
        """``(B * V, classes)`` logits: ``cls``, and each head's if several.

        With ``by_branch``, those that ``si_head`` has a part in get a first
        axis for its branches.
        """
        separate, fused = self.extract_feat(inputs)
        features = separate if self.fused_head else fused
        logits = {}
        if features.boxes is not None:
            classify = (
                self.si_head.branch_logits if by_branch else self.si_head
            )
            logits['boxes'] = classify(
                features.boxes, features.summary
            ).float()
        if features.video is not None:
            num_clips, num_frames = inputs['imgs'].shape[:2]
            video = adapter.edit_features(
                features.video, num_clips, lambda _, grid: grid.float()
            )
            logits['video'] = self.cls_head(video, num_segs=num_frames).float()
        if not self.fused_head or len(logits) == 1:
            return {COMBINED: reduce(torch.add, logits.values())}
        logits['fused'] = self.fused_head(
            self.si_head.pool(fused.boxes), fused.grids, inputs
        ).float()
        logits[COMBINED] = self.combine(logits, objective.has_boxes(inputs))
        return logits

    def combine(self, logits: dict[str, Tensor], has_boxes: Tensor) -> Tensor:
        """One set of logits from those of :meth:`classifiers`."""
        if not self.fused_head:
            return logits[COMBINED]
        combined = (logits['boxes'] + logits['video'] + logits['fused']) / 3
        return torch.where(has_boxes[:, None], combined, logits['video'])

    def start_training(self, sample: ActionDataSample) -> None:
        """Check the data and any frozen weights; take the data's names."""
        objective.check_task(self.head, sample)
        frozen = (
            name
            for name, parameter in self.named_parameters()
            if self.freeze_features and not parameter.requires_grad
        )
        self.adopt_names(sample, frozen)

    def loss(
        self, inputs: Inputs, data_samples: Sequence[ActionDataSample]
    ) -> dict[str, Tensor]:
        """One loss for each head, and the accuracy of the batch."""
        self.start_training(data_samples[0])
        logits = self.logits(inputs, by_branch=True)
        combined = logits[COMBINED]
        labels = objective.gather_labels(self.head, data_samples, combined)
        losses = {
            f'loss_{name}': objective.classification_loss(
                self.head, values, labels
            )
            for name, values in logits.items()
            if name != COMBINED or len(logits) == 1
        }
        if not self.head.multi_class:
            losses['top1_acc'] = (combined.argmax(-1) == labels).float().mean()
        return losses

    def box_loss(
        self, inputs: Inputs, data_samples: Sequence[ActionDataSample]
    ) -> Tensor:
        """The loss of the SI pathway alone, for a warm start."""
        self.start_training(data_samples[0])
        tracks = self.si_head.encode(BoxInputs.from_inputs(inputs))
        logits = self.si_head.branch_logits(tracks.tokens(), tracks.summary)
        labels = objective.gather_labels(self.head, data_samples, logits)
        return objective.classification_loss(self.head, logits, labels)

    def parse_losses(self, losses: dict[str, Tensor]) -> tuple[Tensor, dict]:
        loss, log_vars = super().parse_losses(losses)
        if loss.is_cuda:
            log_vars = {
                name: objective.PendingScalar(value)
                for name, value in log_vars.items()
            }
        return loss, log_vars

    def probabilities(
        self, inputs: Inputs, num_views: int
    ) -> dict[str, Tensor]:
        """:meth:`logits` as ``(B, classes)`` scores, pooled over views."""
        first = next(iter(inputs.values()))
        step = self.max_testing_views or _views_at_once(inputs)
        chunks = [
            self.logits({k: v[i : i + step] for k, v in inputs.items()})
            for i in range(0, len(first), step)
        ]
        return {
            name: objective.pool_views(
                self.head, torch.cat([c[name] for c in chunks]), num_views
            )
            for name in chunks[0]
        }

    def predict(
        self, inputs: Inputs, data_samples: Sequence[ActionDataSample]
    ) -> Sequence[ActionDataSample]:
        """Set ``pred_score``, ``pred_label`` and each head's scores."""
        self.check_ready_to_predict(data_samples[0])
        objective.check_task(self.head, data_samples[0])
        num_views = len(next(iter(inputs.values()))) // len(data_samples)
        scores = {
            name: values.detach().cpu()
            for name, values in self.probabilities(inputs, num_views).items()
        }
        combined = scores.pop(COMBINED)
        for row, sample in enumerate(data_samples):
            objective.check_scores(combined[row], sample)
            # Clones, because a pickled view would carry its whole batch.
            sample.set_pred_score(combined[row].clone())
            sample.set_pred_label(combined[row].argmax(0, keepdim=True))
            if scores:
                sample.stream_scores = {
                    name: values[row].clone()
                    for name, values in scores.items()
                }
        return data_samples

    def _streams(
        self, inputs: Inputs
    ) -> tuple[Tensor | None, BoxInputs | None]:
        readers = {'imgs': self.backbone, 'boxes': self.si_head}
        wanted = {key for key, reader in readers.items() if reader}
        given = wanted & inputs.keys()
        if not given or (given != wanted and not self.fused_head):
            raise ValueError(
                f'The model needs {" and ".join(sorted(wanted - given))}, '
                'which the pipeline did not load. LoadClipFrames loads imgs '
                'and LoadBoxTracks loads boxes.'
            )
        boxes = BoxInputs.from_inputs(inputs) if 'boxes' in given else None
        if 'imgs' not in given:
            return None, boxes
        clips = inputs['imgs']
        for name in ('backbone', 'cls_head'):
            # Another count would shift or average across different videos.
            expected = getattr(getattr(self, name), 'num_segments', None)
            if expected not in (None, clips.shape[1]):
                raise ValueError(
                    f'The pipeline samples {clips.shape[1]} frames and '
                    f'{name}.num_segments is {expected}. Make them agree.'
                )
        format_shape = self.data_preprocessor.format_shape
        return adapter.arrange_clips(clips, format_shape), boxes

    def _run_backbone(self, pixels: Tensor) -> Any:
        wanted = self.compile_backbone and self.backbone.training
        if wanted and pixels.is_cuda and get_world_size() == 1:
            self._compiled_shape = self._compiled_shape or pixels.shape
            # An epoch's last, smaller batch would compile again.
            if pixels.shape == self._compiled_shape:
                return run_compiled(self.backbone, pixels)
        return self.backbone(pixels)

    def _autocast(self, device: torch.device) -> AbstractContextManager:
        dtype = resolve_precision(self.precision, device)
        if dtype == torch.float32:
            return nullcontext()
        return torch.autocast(device.type, dtype)


def _views_at_once(inputs: Inputs) -> int:
    if 'imgs' in inputs and inputs['imgs'].is_cpu:
        return max(1, _CPU_PIXELS_AT_ONCE // inputs['imgs'].shape[1:4].numel())
    return len(next(iter(inputs.values())))
