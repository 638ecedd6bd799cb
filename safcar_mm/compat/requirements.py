"""Asking for an optional package without harming the environment."""

from importlib.metadata import version
from importlib.util import find_spec


def require(*packages: str) -> None:
    """Raise an error with the line that installs those that are missing.

    Args:
        packages: Each a module's name, perhaps with ``==`` and a version.
    """
    if missing := [p for p in packages if not find_spec(p.split('==')[0])]:
        # Unless it is named, pip may replace the NumPy that PyTorch needs.
        raise ImportError(
            f'This needs more packages: pip install {" ".join(missing)} '
            f'numpy=={version("numpy")}'
        )
