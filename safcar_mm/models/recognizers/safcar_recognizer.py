"""The recognizer."""

from collections.abc import Sequence
from typing import Any

from mmaction.registry import MODELS, TRANSFORMS
from mmaction.structures import ActionDataSample
from torch import Tensor

from safcar_mm.acceleration.chunking import run_in_chunks
from safcar_mm.acceleration.gpu_training import GraphCompiler, PendingScalar
from safcar_mm.acceleration.hardware import autocast, resolve_precision
from safcar_mm.models.backbones.adapter import VideoStream, video_input
from safcar_mm.models.encoders.box_inputs import BoxInputs, Inputs
from safcar_mm.models.freezing import freeze_all_but, hold_frozen_parts
from safcar_mm.models.heads.classifiers import COMBINED, Logits
from safcar_mm.models.necks.fused_pass import (
    Features,
    FusedPass,
    StreamFeatures,
)
from safcar_mm.models.recognizers import objective, parts
from safcar_mm.models.recognizers.checkpoint_guard import CheckpointGuard
from safcar_mm.views.streams import fit_pipeline, streams_of

Samples = Sequence[ActionDataSample]


@MODELS.register_module()
class SAFCARRecognizer(CheckpointGuard):
    """Recognises actions from video, box tracks or both.

    ::

        boxes  -> si_head  --+
                             +-- neck -> classifier -> logits
        pixels -> backbone --+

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
        self.classifier = parts.add_parts(
            self, backbone, cls_head, si_head, neck, fused_head
        )
        layout = self.data_preprocessor.format_shape
        self.compiler = GraphCompiler(compile_backbone)
        self.video_stream = VideoStream(self.backbone, layout, self.compiler)
        resolve_precision(precision, 'cpu')
        self.precision = precision
        self.max_testing_views = (test_cfg or {}).get('max_testing_views')
        self.freeze_features = freeze_features
        if freeze_features:
            freeze_all_but(self, self.classifier.layers().values())

    @property
    def head(self) -> Any:
        """The head whose loss and view pooling apply to every stream."""
        return self.cls_head or self.si_head

    @property
    def cfg(self) -> Any:
        """The config that MMAction2's ``init_recognizer`` sets."""
        return self._cfg

    @cfg.setter
    def cfg(self, config: Any) -> None:
        # `inference_recognizer` runs its `test_pipeline`, with no dataset or
        # runner to fit that to the model.
        self._cfg = config.copy()
        if 'test_pipeline' in config:
            dataset = (config.get('test_dataloader') or {}).get('dataset', {})
            self._cfg['test_pipeline'] = fit_pipeline(
                config['test_pipeline'],
                TRANSFORMS.get,
                streams_of(config.get('model')),
                dataset.get('categories'),
            )

    def forward(
        self,
        inputs: Inputs,
        data_samples: Samples | None = None,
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

    def extract_feat(self, inputs: Inputs) -> Features:
        """The streams' features, before and after late fusion."""
        self._check_streams(inputs)
        clips = video_input(inputs)
        if not self.backbone or clips is None:
            tracks = self.si_head.encode(BoxInputs.from_inputs(inputs))
            boxes = StreamFeatures(None, tracks.tokens(), (), tracks.summary)
            return boxes, boxes
        with autocast(self.precision, clips.device):
            if not (self.si_head and 'boxes' in inputs):
                video = StreamFeatures(self.video_stream(inputs), None)
                return video, video
            return FusedPass(
                self.si_head, self.neck, BoxInputs.from_inputs(inputs)
            ).run(self.video_stream, inputs, self.classifier.watched_stages)

    def logits(self, inputs: Inputs, *, by_branch: bool = False) -> Logits:
        """``(B * V, classes)`` logits: ``cls``, and each head's if several.

        With ``by_branch``, those that ``si_head`` has a part in get a first
        axis for its branches.
        """
        return self.classifier(self.extract_feat(inputs), inputs, by_branch)

    def probabilities(self, inputs: Inputs, num_views: int) -> Logits:
        """:meth:`logits` as ``(B, classes)`` scores, pooled over views."""
        logits = run_in_chunks(self.logits, inputs, self.max_testing_views)
        return {
            name: objective.pool_views(self.head, values, num_views)
            for name, values in logits.items()
        }

    def predict(self, inputs: Inputs, data_samples: Samples) -> Samples:
        """Set ``pred_score``, ``pred_label`` and each head's scores."""
        self.check_ready_to_predict(data_samples[0])
        objective.check_task(self.head, data_samples[0])
        views = len(next(iter(inputs.values()))) // len(data_samples)
        objective.set_scores(data_samples, self.probabilities(inputs, views))
        return data_samples

    def loss(self, inputs: Inputs, data_samples: Samples) -> dict[str, Tensor]:
        """One loss for each head, and the accuracy of the batch."""
        self.start_training(data_samples[0])
        logits = self.logits(inputs, by_branch=True)
        return objective.losses(self.head, logits, data_samples)

    def box_loss(self, inputs: Inputs, data_samples: Samples) -> Tensor:
        """The loss of the SI pathway alone, for a warm start."""
        self.start_training(data_samples[0])
        tracks = self.si_head.encode(BoxInputs.from_inputs(inputs))
        logits = self.si_head.branch_logits(tracks.tokens(), tracks.summary)
        losses = objective.losses(self.head, {COMBINED: logits}, data_samples)
        return losses[f'loss_{COMBINED}']

    def start_training(self, sample: ActionDataSample) -> None:
        """Check the data and any frozen weights; take the data's names."""
        objective.check_task(self.head, sample)
        self.adopt_names(sample, frozen=self.freeze_features)

    def train(self, mode: bool = True) -> 'SAFCARRecognizer':
        super().train(mode)
        if self.freeze_features and mode:
            hold_frozen_parts(self)
        return self

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        self.compiler.allow_for(optim_wrapper)
        return super().train_step(data, optim_wrapper)

    def parse_losses(self, losses: dict[str, Tensor]) -> tuple[Tensor, dict]:
        loss, log = super().parse_losses(losses)
        if loss.is_cuda:
            log = {name: PendingScalar(value) for name, value in log.items()}
        return loss, log

    def _check_streams(self, inputs: Inputs) -> None:
        readers = {'imgs': self.backbone, 'boxes': self.si_head}
        wanted = {key for key, reader in readers.items() if reader}
        missing = wanted - inputs.keys()
        if video_input(inputs) is not None:
            missing.discard('imgs')
        needs_all = self.classifier.needs_every_stream
        if missing == wanted or (missing and needs_all):
            raise ValueError(
                f'The model needs {" and ".join(sorted(missing))}, which the '
                'pipeline did not load. LoadClipFrames loads imgs and '
                'LoadBoxTracks loads boxes.'
            )
