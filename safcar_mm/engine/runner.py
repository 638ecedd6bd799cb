"""MMEngine's runner, on CPUs too, and careful with what is on disk."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import cv2
import torch
from mmaction.registry import RUNNERS
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import (
    broadcast_object_list,
    is_distributed,
    is_main_process,
    master_only,
)
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner, set_random_seed
from torch import nn

from safcar_mm.datasets.streams import loading_only
from safcar_mm.engine import schedule, work_dir
from safcar_mm.engine.checkpoint_hook import SafeCheckpointHook
from safcar_mm.engine.dump import WholeDumpResults
from safcar_mm.engine.fine_tuning import load_for_fine_tuning
from safcar_mm.engine.finite import CURE, FiniteLossHook
from safcar_mm.engine.progress import ProgressHook, quieten
from safcar_mm.files.whole import whole_file
from safcar_mm.models.recognizers.checkpoint_guard import (
    CheckpointGuard,
    not_finite,
)
from safcar_mm.views.streams import streams_of


@RUNNERS.register_module()
class SAFCARRunner(Runner):
    """The runner of the shipped configs.

    Beyond MMEngine's, it loads only the streams that the model reads,
    distributes over CPUs with Gloo, stops when the loss is not finite, writes
    its results whole or not at all, and resumes on the config's schedule.
    It reads these further keys of the config:

    - ``overwrite``: whether earlier results may be replaced.
    - ``batch_size_is_total``: whether the processes share one training batch,
      and so take the steps that one process would.
    - ``quiet``: whether the terminal shows only progress and warnings.
    - ``fine_tune``: whether training fits ``load_from`` to the data's classes
      and categories.

    Attributes:
        fine_tuning: Whether this training began by doing so.
    """

    fine_tuning = False
    _has_loaded: bool
    _resume: bool
    _load_from: str | None
    _train_dataloader: Any

    def setup_env(self, env_cfg: dict) -> None:
        on_cpus = get_device() == 'cpu' and self.launcher == 'pytorch'
        if on_cpus and not is_distributed():
            # MMEngine would select a GPU first, whatever the backend.
            torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)
        streams = streams_of(self.cfg.get('model'))
        for phase in ('train', 'val', 'test'):
            name = f'_{phase}_dataloader'
            setattr(self, name, loading_only(streams, getattr(self, name)))
        loader = self._train_dataloader
        if self.cfg.get('batch_size_is_total') and isinstance(loader, dict):
            share = max(1, round(loader['batch_size'] / self.world_size))
            self._train_dataloader = dict(loader, batch_size=share)

    def set_randomness(
        self, seed: int | None, diff_rank_seed: bool = False, **kwargs: Any
    ) -> None:
        super().set_randomness(seed, diff_rank_seed, **kwargs)
        if not diff_rank_seed:
            # Samplers share `self.seed`; augmentation and dropout must not.
            set_random_seed(self.seed + self.rank)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> Any:
        if not self.distributed or get_device() != 'cpu':
            return super().wrap_model(model_wrapper_cfg, model)
        if self.cfg.get('sync_bn'):
            self.logger.warning(
                "sync_bn reaches the backbone's BatchNorm only on GPUs."
            )
        return MMDistributedDataParallel(
            module=model,
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get(
                'find_unused_parameters', False
            ),
        )

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        self.register_hook(FiniteLossHook())
        if self.cfg.get('quiet'):
            self.register_hook(ProgressHook())

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        if self.cfg.get('quiet'):
            quieten(logger)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if isinstance(visualizer, dict):
            visualizer = {'type': 'Visualizer', **visualizer}
        return super().build_visualizer(visualizer)

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        hook = _substitute(hook, 'CheckpointHook', type=SafeCheckpointHook)
        super().register_hook(hook, priority)

    def build_evaluator(self, evaluator: Any) -> Any:
        overwrite = bool(self.cfg.get('overwrite'))
        return super().build_evaluator(
            _substitute(
                evaluator,
                'DumpResults',
                type=WholeDumpResults,
                overwrite=overwrite,
            )
        )

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict):
            dataloader = _fit_to_machine(dataloader)
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def train(self) -> nn.Module:
        with ExitStack() as locks:
            self._resume, self._load_from = _decided_once(
                lambda: self._claim_work_dir(locks)
            )
            self.fine_tuning = bool(
                self.cfg.get('fine_tune')
                and self._load_from
                and not self._resume
            )
            name = Path(self.cfg.filename or '')
            if name.resolve() != Path(self.work_dir, name.name).resolve():
                super().dump_config()
            return super().train()

    def load_or_resume(self) -> None:
        if self.fine_tuning and not self._has_loaded:
            sample = self.train_dataloader.dataset[0]['data_samples']
            load_for_fine_tuning(
                self._bare_model, str(self._load_from), sample
            )
            self.logger.info(f'Fine-tuning {self._load_from}')
            self._has_loaded = True
        super().load_or_resume()

    def dump_config(self) -> None:
        """Left to :meth:`train`, once the work directory is this run's.

        MMEngine would replace the record of the training at every test or
        refused start, and the user's own config if it lies there.
        """

    def resume(
        self,
        filename: str,
        resume_optimizer: bool = True,
        resume_param_scheduler: bool = True,
        map_location: Any = 'default',
    ) -> None:
        # A script's own call, before `train`, has no schedule to replay yet.
        replay = not isinstance(self.optim_wrapper, dict)
        replay = replay and schedule.can_replay(self.param_schedulers)
        try:
            with schedule.replayed(self) if replay else nullcontext():
                super().resume(
                    filename,
                    resume_optimizer,
                    resume_param_scheduler and not replay,
                    map_location,
                )
        except (ValueError, KeyError) as error:
            other_groups = 'parameter group' in str(error)
            if type(error) is ValueError and not other_groups:
                raise
            raise ValueError(
                f'{filename} was trained with another model or optimizer than '
                "this config's. Resume with the config that its run saved, as "
                'vis_data/config.py in the dated folder beside it, or start '
                'from its weights with load_from.'
            ) from error
        if isinstance(self._bare_model, CheckpointGuard):
            self._bare_model.resumed = True

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, *args: Any, **kwargs: Any
    ) -> None:
        if spoilt := not_finite(self._bare_model.state_dict()):
            raise ValueError(
                f'{filename} was not saved: {spoilt} is not finite. {CURE}'
            )
        if '://' in out_dir:
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with whole_file(Path(out_dir, filename), overwrite=True) as partial:
            super().save_checkpoint(
                str(partial.parent), partial.name, *args, **kwargs
            )

    @property
    def _bare_model(self) -> Any:
        return getattr(self.model, 'module', self.model)

    def _init_model_weights(self) -> None:
        # Resuming replaces every weight: do not fetch the pretrained ones.
        if not self._resume:
            super()._init_model_weights()

    def _claim_work_dir(self, locks: ExitStack) -> tuple[bool, str | None]:
        """Lock it, and choose whether to resume and which weights to load."""
        hook = next(
            (h for h in self.hooks if isinstance(h, SafeCheckpointHook)),
            SafeCheckpointHook(),
        )
        folder = hook.folder(self.work_dir)
        locks.enter_context(
            work_dir.locked(self.work_dir if '://' in folder else folder)
        )
        saved = hook.saved(self.work_dir)
        if not self._resume or self._load_from:
            hook.replaced = work_dir.replaced_by(
                saved,
                self._load_from,
                resume=self._resume,
                overwrite=self.cfg.get('overwrite'),
            )
            return self._resume, self._load_from
        if last := work_dir.last_saved(self.work_dir, saved):
            return True, last
        self.logger.warning(
            f'{folder} holds nothing to resume; starting anew.'
        )
        # A bare --resume has cleared the weights to start from.
        name = self.cfg.filename
        return False, Config.fromfile(name).get('load_from') if name else None


def _decided_once(decide: Callable[[], Any]) -> Any:
    """The main process's result, or its refusal, in every process."""
    outcome: list[Any] = [None]
    if is_main_process():
        try:
            outcome = [decide()]
        except OSError as error:
            outcome = [error]
    broadcast_object_list(outcome)
    if isinstance(outcome[0], OSError):
        raise outcome[0]
    return outcome[0]


def _substitute(config: Any, stock: str, **changes: Any) -> Any:
    """``config``, or a list of them, with those of type ``stock`` changed."""
    if isinstance(config, list | tuple):
        return [_substitute(item, stock, **changes) for item in config]
    if isinstance(config, dict) and config.get('type') == stock:
        return {**config, **changes}
    return config


def _fit_to_machine(dataloader: dict) -> dict:
    """Pin memory only for a GPU, and start no more workers than can run."""
    workers = min(dataloader.get('num_workers', 0), cv2.getNumberOfCPUs())
    return {
        'pin_memory': get_device() == 'cuda',
        **dataloader,
        'num_workers': workers,
        'persistent_workers': bool(
            workers and dataloader.get('persistent_workers')
        ),
    }
