"""Finding the configs that ship with the package."""

from difflib import get_close_matches
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# Inside the package in a wheel, beside it in a checkout.
CONFIG_ROOT = (
    _PACKAGE / 'configs'
    if (_PACKAGE / 'configs').is_dir()
    else _PACKAGE.parent / 'configs'
)


def config_path(name: str) -> str:
    """The file of a shipped config.

    Args:
        name: Its file name, with or without folder and ``.py``.
    """
    shipped = {path.stem: path for path in CONFIG_ROOT.rglob('*.py')}
    stem = Path(name).name.removesuffix('.py')
    folder = Path(name).parent.parts
    if stem in shipped:
        found = ('configs', *shipped[stem].relative_to(CONFIG_ROOT).parts[:-1])
        if not folder or found[-len(folder) :] == folder:
            return str(shipped[stem])
    close = get_close_matches(stem, shipped, n=3)
    hint = f' Did you mean {" or ".join(close)}?' if close else ''
    raise FileNotFoundError(
        f'{name} is neither a file nor a config in {CONFIG_ROOT}.{hint}'
    )


def find_config(name: str) -> str:
    """``name`` itself if it is a file, or else the shipped config."""
    return name if Path(name).is_file() else config_path(name)
