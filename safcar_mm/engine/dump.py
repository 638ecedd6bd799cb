"""``--dump``, written whole or not at all."""

from pathlib import Path
from typing import Any

from mmengine import dump, print_log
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
        if '://' in self.out_file_path:
            return super().compute_metrics(results)
        with whole_file(self.out_file_path, overwrite=self.overwrite) as path:
            dump(results, path)
        print_log(f'The scores are in {self.out_file_path}.', 'current')
        return {}
