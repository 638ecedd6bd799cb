"""What pyproject.toml cannot say: the dependencies, and ``configs/``."""

import json
import subprocess
import sys

from setuptools import find_namespace_packages, find_packages, setup

DEPENDENCIES = [
    'mmengine>=0.10.4,<0.11',
    'torch>=2.1',
    'torchvision>=0.16',
    'numpy>=1.26',
    # MMAction2 imports this without declaring it.
    'importlib_metadata',
    # MMEngine needs pkg_resources for `mmaction::` bases, before any plugin
    # loads.
    'setuptools<81',
    # Each major release drops arguments; 17 is the last for Python 3.10.
    'av>=17,<20',
    'defusedxml',
    'filelock',
    'huggingface_hub',
    'matplotlib',
    'msgspec',
    'pillow',
    'pyarrow>=14',
    'safetensors',
    'scipy',
    'timm>=1.0',
    'tqdm',
]
LIST_VERSIONS = """
import importlib.metadata as m, json
found = reversed(list(m.distributions()))
print(json.dumps({str(d.metadata.get('Name')): d.version for d in found}))
"""


def installed_versions() -> dict[str, str]:
    """The packages of the environment that pip is installing into."""
    # pip hides them from a build by environment variables, which -E drops.
    command = [sys.executable, '-E', '-c', LIST_VERSIONS]
    return json.loads(subprocess.check_output(command))


def fitted_dependencies(installed: dict[str, str]) -> list[str]:
    """Requirements that keep an environment's compiled packages working."""
    if installed.keys() & {'mmcv', 'mmcv-full'}:
        # mmcv-lite would overwrite it, and it runs on one PyTorch only.
        fitted = [f'torch=={installed["torch"]}'] * ('torch' in installed)
    else:
        fitted = ['mmcv-lite>=2.0.1,<2.2']
    if installed.get('mmaction2') == '1.2.0' and 'decord' not in installed:
        # Installed that way on Arm, where its decord has no wheel.
        fitted.append('einops')
    else:
        fitted.append('mmaction2==1.2.0')
    if installed.get('numpy', '').startswith('1.'):
        # OpenCV would bring NumPy 2, which what was built for 1 cannot use.
        fitted.append('numpy<2')
    return fitted


if __name__ == '__main__':
    folders = find_namespace_packages('configs', exclude=['*__pycache__'])
    setup(
        install_requires=DEPENDENCIES
        + fitted_dependencies(installed_versions()),
        packages=[
            *find_packages(include=['safcar_mm*']),
            'safcar_mm.configs',
            *(f'safcar_mm.configs.{folder}' for folder in folders),
        ],
        package_dir={'safcar_mm.configs': 'configs'},
    )
