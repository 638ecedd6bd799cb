"""Plain data as the assignments of a Python config."""

from collections.abc import Mapping
from typing import Any

_WIDTH = 79
_INDENT = '    '


class Code(str):
    """An expression of ours, such as a name. Any other string stays text."""


def assignments(settings: Mapping[str, Any]) -> str:
    """One ``name = value`` a setting.

    A dict is written as ``dict(...)``, whose key ``**`` spreads its value.
    """
    return ''.join(
        _laid_out(f'{name} = ', value, '') + '\n'
        for name, value in settings.items()
    )


def _laid_out(lead: str, value: Any, indent: str) -> str:
    """On one line if it fits, or else with a line for each item."""
    line = indent + lead + _flat(value)
    if len(line) < _WIDTH or not isinstance(value, dict | list):
        return line
    opening, items, closing = _parts(value)
    body = ''.join(f'{_laid_out(*i, indent + _INDENT)},\n' for i in items)
    return f'{indent}{lead}{opening}\n{body}{indent}{closing}'


def _flat(value: Any) -> str:
    if isinstance(value, dict | list):
        opening, items, closing = _parts(value)
        body = ', '.join(lead + _flat(item) for lead, item in items)
        return opening + body + closing
    # MMEngine fills in {{ }} templates before it parses, even inside quotes.
    return value if type(value) is Code else repr(value).replace('{', r'\x7b')


def _parts(value: dict | list) -> tuple[str, list[tuple[str, Any]], str]:
    if isinstance(value, list):
        return '[', [('', item) for item in value], ']'
    items = [(k if k == '**' else f'{k}=', item) for k, item in value.items()]
    return 'dict(', items, ')'
