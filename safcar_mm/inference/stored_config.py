"""Reading the config inside a checkpoint, without letting it run code.

MMEngine would execute its text, and import whatever a ``type`` names.
"""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmaction.registry import MODELS, TRANSFORMS
from mmengine import DefaultScope, Registry

from safcar_mm.views.steps import keeps_boxes_aligned, role_of
from safcar_mm.views.streams import (
    only_streams,
    streams_of,
    through_open_clip,
    with_categories,
)

_MAX_CHARACTERS = 4_000_000
# Each would make a model read or download other weights.
_WEIGHT_SOURCES = ('init_cfg', 'pretrained', 'clip_pretrained')
# Types that their owner reads itself, with no registry.
_OWN_TYPES = {
    ('consensus', 'AvgConsensus'),
    ('slow_pathway', 'resnet3d'),
    ('fast_pathway', 'resnet3d'),
}
# The rest of MMAction2's models includes some that download when built.
_HOST_MODEL_PACKAGES = tuple(
    f'mmaction.models.{name}.'
    for name in (
        'backbones',
        'common',
        'data_preprocessors',
        'heads',
        'losses',
    )
)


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


def build_model(config: dict, source: str | Path) -> Any:
    """The config's recognizer, with no weights read or downloaded."""
    settings = config.get('model')
    kind = isinstance(settings, dict) and settings.get('type')
    if kind != 'SAFCARRecognizer':
        raise ValueError(
            f'{source} holds no SAFCARRecognizer (its model is {kind!r}).'
        )
    return _build(MODELS, _vetted(settings, 'model', source), source)


def build_steps(config: dict, source: str | Path) -> list[Callable]:
    """The test pipeline that the model needs, read through ``OpenClip``."""

    def find(kind: Any) -> Any:
        found = _registered(TRANSFORMS, kind)
        # The host's steps that have a role only compute.
        if not (
            (found and keeps_boxes_aligned(found)) or role_of(found) == 'crops'
        ):
            raise _refusal(source, 'pipeline', kind)
        return found

    try:
        dataset = config['test_dataloader']['dataset']
        steps = through_open_clip(dataset['pipeline'], find)
    except (KeyError, TypeError):
        raise ValueError(
            f'The config in {source} has no test_dataloader.dataset.pipeline. '
            'Train with a config that has one.'
        ) from None
    steps = only_streams(steps, streams_of(config.get('model')), find)
    steps = with_categories(steps, dataset.get('categories'), find)
    for step in steps:
        if _leaves_scope(step):
            raise _refusal(source, 'pipeline', step['type'])
    return [_build(TRANSFORMS, step, source) for step in steps]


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


def _vetted(value: Any, key: Any, source: str | Path) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_vetted(item, key, source) for item in value)
    if not isinstance(value, dict):
        return value
    if _leaves_scope(value):
        raise _refusal(source, key, value['_scope_'])
    if 'type' in value and (key, str(value['type'])) not in _OWN_TYPES:
        found = _registered(MODELS, value['type'])
        module = getattr(found, '__module__', 'mmaction.')
        if module.startswith('mmaction.') and not module.startswith(
            _HOST_MODEL_PACKAGES
        ):
            raise _refusal(source, key, value['type'])
    return {
        name: None if name in _WEIGHT_SOURCES else _vetted(item, name, source)
        for name, item in value.items()
    }


def _leaves_scope(settings: dict) -> bool:
    # MMEngine itself marks what a config inherits from `mmaction::`.
    return settings.get('_scope_', 'mmaction') != 'mmaction'


def _registered(registry: Registry, name: Any) -> Any:
    """``Registry.get``, less its fallback of importing ``name``."""
    registry.import_from_location()
    known = {**registry.root.module_dict, **registry.module_dict}
    return known.get(name) if isinstance(name, str) else None


def _refusal(source: str | Path, place: Any, name: Any) -> ValueError:
    return ValueError(
        f'{source} is refused: its config names {name!r} in {place}, which is '
        'not a registered component that is known to be safe. If it is your '
        'own, import its module in a script and use Predictor there.'
    )


def _build(registry: Registry, settings: Any, source: str | Path) -> Any:
    try:
        with DefaultScope.overwrite_default_scope('mmaction'):
            return registry.build(settings)
    except (TypeError, LookupError, AssertionError, RuntimeError) as error:
        raise ValueError(
            f'The config in {source} does not build: {error}. Use the version '
            'of safcar_mm that trained it.'
        ) from error
