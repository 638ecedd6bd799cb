"""One run of the tiny demo, whose data and checkpoints many tests read.

It is imported before it is named as a plugin, hence PYTEST_DONT_REWRITE.
"""

import pytest
import torch
from mmengine import Config

from safcar_mm import config_path
from safcar_mm.apis import run_demo
from safcar_mm.cli import main
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.demo.motions import VERBS
from safcar_mm.inference.torch_backend import build_model


@pytest.fixture(scope='session')
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp('demo')
    return folder, run_demo(folder, size='tiny')


@pytest.fixture(scope='session')
def demo(demo_run):
    """The demo's folder. Do not write in it."""
    return demo_run[0]


def demo_config(demo, name):
    config = Config.fromfile(config_path(f'demo_{name}'))
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.dataset.data_root = str(demo)
    return config


def run_test_tool(config, checkpoint, folder, *flags):
    """The exit status of ``safcar-mm test``."""
    config.dump(folder / 'config.py')
    paths = [folder / 'config.py', checkpoint, '--work-dir', folder / 'work']
    return main(['test', *map(str, (*paths, *flags))])


def with_config(checkpoint, text, out):
    """A copy of a checkpoint that carries another config."""
    weights = read_checkpoint(checkpoint)['state_dict']
    torch.save({'meta': {'cfg': text}, 'state_dict': weights}, out)
    return out


def random_checkpoint(config, out):
    """Seeded weights for the demo's classes, none of them left at zero."""
    torch.manual_seed(0)
    model = build_model(config.to_dict(), out)
    for weight in model.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.05)
    model.names = {'class_names': sorted(VERBS)}
    meta = {'cfg': config.pretty_text}
    torch.save({'meta': meta, 'state_dict': model.state_dict()}, out)
    return out
