"""``--dump``, written whole or not at all."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from mmengine import fileio, print_log
from mmengine.evaluator import DumpResults

from safcar_mm.engine.work_dir import OVERWRITE
from safcar_mm.files.whole import check_target, whole_file


class WholeDumpResults(DumpResults):
    """What ``SAFCARRunner`` builds in place of MMEngine's ``DumpResults``."""

    def __init__(self, overwrite: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.overwrite = overwrite
        path = Path(self.out_file_path)
        check_target(path, overwrite=True)
        if path.exists() and not overwrite:
            raise FileExistsError(
                f'{path} exists. Choose another --dump, or {OVERWRITE}.'
            )

    def compute_metrics(self, results: list) -> dict:
        target, content = self.out_file_path, io.BytesIO()
        _ArrayPickler(content, protocol=4).dump(results)
        if '://' in target:
            fileio.put(content.getvalue(), target)
        else:
            with whole_file(target, overwrite=self.overwrite) as partial:
                fileio.put(content.getvalue(), partial)
        print_log(f'The scores are in {target}.', 'current')
        return {}


class _ArrayPickler(pickle.Pickler):
    """Stores a tensor as ``torch.from_numpy`` of a NumPy array.

    MMAction2's tools get the tensors that they need, and our reader takes the
    arrays without PyTorch.
    """

    def reducer_override(self, value: Any) -> Any:
        if value is torch.from_numpy:
            # By itself, it would be stored as a member of a private class.
            return 'from_numpy'
        if not isinstance(value, torch.Tensor):
            return NotImplemented
        exact = value.float() if value.dtype == torch.bfloat16 else value
        return torch.from_numpy, (exact.numpy(force=True),)
