"""Reading the config inside a checkpoint, without letting it run code.

MMEngine would execute its text, and import whatever a ``type`` names.
"""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safcar_mm.views.pipeline import STEPS
from safcar_mm.views.steps import keeps_boxes_aligned, role_of
from safcar_mm.views.streams import fit_pipeline, streams_of

_MAX_CHARACTERS = 4_000_000


def parse_config(text: Any, source: str | Path) -> dict[str, Any]:
    """The assignments of a dumped config, which must be plain data."""
    if not isinstance(text, str) or len(text) > _MAX_CHARACTERS:
        raise ValueError(
            f'{source} carries no config of under {_MAX_CHARACTERS:,} '
            'characters. Use a checkpoint that `safcar-mm train` wrote.'
        )
    try:
        return dict(map(_assignment, ast.parse(text).body))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            f'{source} is refused: its config is not plain data, and could '
            'run code. Use a checkpoint that `safcar-mm train` wrote.'
        ) from None


def build_steps(config: dict, source: str | Path) -> list[Callable]:
    """The test pipeline that the model needs, read through ``OpenClip``."""

    def find(kind: Any) -> Any:
        if str(kind) in STEPS:
            return STEPS[kind]
        from safcar_mm.inference.torch_backend import registered

        found = registered(kind)
        # Of the host's steps, these are known only to compute.
        if not keeps_boxes_aligned(found) and role_of(found) != 'crops':
            raise refusal(kind, 'pipeline', source)
        return found

    try:
        dataset = config['test_dataloader']['dataset']
        steps = fit_pipeline(
            [{**step} for step in dataset['pipeline']],
            find,
            streams_of(config.get('model')),
            dataset.get('categories'),
            own_loading=True,
        )
    except (KeyError, TypeError):
        raise ValueError(
            f'The config in {source} has no test_dataloader.dataset.pipeline. '
            'Train with a config that has one.'
        ) from None
    for step in steps:
        check_scope(step, 'pipeline', source)
    return [build(find(step['type']), step, source) for step in steps]


def _assignment(statement: ast.stmt) -> tuple[str, Any]:
    match statement:
        case ast.Assign([ast.Name(name)], value):
            return name, ast.literal_eval(_DictCalls().visit(value))
    raise ValueError


class _DictCalls(ast.NodeTransformer):
    """Respells ``dict(a=1)`` and ``inf`` as the literals that they mean."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name('dict'), arguments, keywords):
                # MMEngine writes dict({...}) where a key is not a name.
                if len(arguments) == 1 and not keywords:
                    return self.visit(arguments[0])
                if not arguments and all(k.arg for k in keywords):
                    return ast.Dict(
                        [ast.Constant(k.arg) for k in keywords],
                        [self.visit(k.value) for k in keywords],
                    )
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float('inf')) if node.id == 'inf' else node


def check_scope(settings: dict, place: Any, source: str | Path) -> None:
    """Refuse a ``_scope_`` that would import another project."""
    # MMEngine itself marks what a config inherits from `mmaction::`.
    if settings.get('_scope_', 'mmaction') != 'mmaction':
        raise refusal(settings['_scope_'], place, source)


def refusal(name: Any, place: Any, source: str | Path) -> ValueError:
    """The error for a component that a stored config may not name."""
    return ValueError(
        f'{source} is refused: its config names {name!r} in {place}, which is '
        'not a registered component that is known to be safe. If it is your '
        'own, import its module in a script and use Predictor there.'
    )


def build(kind: Callable, settings: dict, source: str | Path) -> Any:
    """An instance of a config's class, with one error for any misfit."""
    try:
        return kind(
            **{
                k: v
                for k, v in settings.items()
                if k not in ('type', '_scope_')
            }
        )
    except (TypeError, LookupError, AssertionError, RuntimeError) as error:
        raise ValueError(
            f'The config in {source} does not build: {error}. Use the version '
            'of safcar_mm that trained it.'
        ) from error
