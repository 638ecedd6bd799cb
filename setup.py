"""Maps the top-level ``configs/`` into the wheel; see pyproject.toml."""

from setuptools import find_namespace_packages, find_packages, setup

config_folders = find_namespace_packages('configs', exclude=['*__pycache__'])

setup(
    packages=[
        *find_packages(include=['safcar_mm*']),
        'safcar_mm.configs',
        *(f'safcar_mm.configs.{folder}' for folder in config_folders),
    ],
    package_dir={'safcar_mm.configs': 'configs'},
)
