"""``safcar-mm test``: MMAction2's ``tools/test.py``, with its flags."""

from functools import partial

from safcar_mm.cli.host_tools import run_host_tool

run_with_host_flags = partial(run_host_tool, 'test')
