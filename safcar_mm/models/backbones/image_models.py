"""The image models of timm and torchvision, as MMAction2 names them."""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

import torchvision
from torch import Tensor, nn

# Settings that read or download weights. Only `load_weights` passes them on.
SOURCES = ('pretrained', 'weights', 'checkpoint_path')
# Where torchvision's models have their last grid or tokens.
_TRUNKS = (
    *('encoder', 'layer4', 'trunk_output', 'conv5', 'layers'),
    *('inception5b', 'Mixed_7c'),
)
# What torchvision builds differently when it is asked for weights.
_WITH_WEIGHTS = {
    'googlenet': dict(transform_input=True, aux_logits=False),
    'inception_v3': dict(transform_input=True),
}


def name_of(kind: Any) -> str | None:
    """``timm.X`` or ``torchvision.X``, if a config's ``type`` is one."""
    if callable(kind) and kind.__module__.startswith('torchvision.'):
        return f'torchvision.{kind.__name__}'
    return kind if str(kind).startswith(('timm.', 'torchvision.')) else None


def create(name: str, settings: Mapping, *, fetch: bool = False) -> Any:
    """A model with no classifier. It reads no file unless it may ``fetch``."""
    library, model = _split(name)
    given = {k: v for k, v in settings.items() if fetch or k not in SOURCES}
    if library == 'timm':
        import timm

        _check_name(name, model, _timm_names())
        return timm.create_model(model, **{**given, 'num_classes': 0})
    models = torchvision.models
    known = models.list_models(models) + [
        key
        for key, value in vars(models).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    ]
    _check_name(name, model, known if library == 'torchvision' else [])
    if not fetch and _wants_weights(settings) and model in _WITH_WEIGHTS:
        given.update(_WITH_WEIGHTS[model], init_weights=False)
    if not fetch and model.startswith('vit_') and settings.get('weights'):
        weights = models.get_model_weights(model).verify(settings['weights'])
        given['image_size'] = weights.meta['min_size'][0]
    net = getattr(models, model)(**given)
    net.classifier = net.fc = nn.Identity()
    return net


def has_fixed_size(name: str) -> bool:
    """Whether it is a timm model that is built for one ``img_size``."""
    import timm

    library, model = _split(name)
    if library != 'timm' or model not in _timm_names():
        return False
    return getattr(timm.get_pretrained_cfg(model), 'fixed_input_size', False)


def load_weights(net: nn.Module, name: str, settings: Mapping) -> None:
    """Give ``net`` the weights that its settings ask for, if any."""
    if not _wants_weights(settings):
        return
    try:
        weights = create(name, settings, fetch=True).state_dict()
        net.load_state_dict({key: weights[key] for key in net.state_dict()})
    except (OSError, RuntimeError) as error:
        raise OSError(
            f'The weights of {name} could not be loaded: {error} Check the '
            'network and the settings, or choose another backbone.'
        ) from error


def grid_and_tokens(net: Any, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
    """``(N, C, H, W)`` features, and any ``(N, C, K)`` class tokens."""
    return _as_grid(net, _run(net, pixels)[0], pixels)


def build(name: str, config: Mapping, *, pooled: bool) -> nn.Module:
    """The backbone of MMAction2's ``Recognizer2D``, with its weight names.

    It gives that recognizer's ``(N, C, 1, 1)`` features or, unless
    ``pooled``, a grid whose mean they are.
    """
    settings = {
        k: v for k, v in config.items() if k not in ('type', '_scope_')
    }
    shape = settings.pop('feature_shape', None)
    net = create(name, settings)
    net.forward = partial(_host_features, net, shape, pooled)
    # MMEngine calls it, and timm's own would draw new random weights.
    net.init_weights = partial(load_weights, net, name, settings)
    return net


def _host_features(
    net: Any, shape: str | None, pooled: bool, pixels: Tensor
) -> Tensor:
    trunk, output = _run(net, pixels)
    output = _channels_first(net, output, shape)
    mean = output.reshape(*output.shape[:2], -1).mean(2)[..., None, None]
    if pooled:
        return mean
    grid, _ = _as_grid(net, trunk, pixels, shape)
    # The host leaves a torchvision ViT its classifier, which has no grid.
    if grid.shape[1] != mean.shape[1]:
        return mean
    return grid + (mean - grid.mean((2, 3), keepdim=True))


def _run(net: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The last features that have positions, and those that the host pools."""
    whole = getattr(net, 'forward_features', getattr(net, 'features', None))
    if whole is not None:
        output = whole(pixels)
        if not isinstance(output, Tensor):
            raise ValueError(
                f'{type(net).__name__} gives several sets of features. Choose '
                'another backbone.'
            )
        return output, output
    trunk = next((getattr(net, n) for n in _TRUNKS if hasattr(net, n)), net)
    seen = []
    with trunk.register_forward_hook(lambda *call: seen.append(call[-1])):
        output = type(net).forward(net, pixels)
    return seen[0] if seen else output, output


def _channels_first(net: Any, x: Tensor, shape: str | None) -> Tensor:
    if shape is not None:
        last = shape.endswith('C')
    elif hasattr(net, 'num_features') and x.ndim == 4:
        last = x.shape[1] != net.num_features == x.shape[-1]
    else:
        last = x.ndim == 3 or hasattr(net, 'permute')
    return x.movedim(-1, 1) if last else x


def _as_grid(
    net: Any, x: Tensor, pixels: Tensor, shape: str | None = None
) -> tuple[Tensor, Tensor | None]:
    x = _channels_first(net, x, shape)
    if x.ndim == 4:
        return x, None
    x = x.reshape(*x.shape[:2], -1)
    height, width = pixels.shape[2:]
    count = max(1, x.shape[2] - getattr(net, 'num_prefix_tokens', 0))
    rows = min(count, max(1, round((count * height / width) ** 0.5)))
    # What does not fill a row is taken for class tokens, which come first.
    prefix = x.shape[2] - count // rows * rows
    grid = x[..., prefix:].unflatten(2, (rows, -1))
    return grid, x[..., :prefix] if prefix else None


def _split(name: str) -> tuple[str, str]:
    library, _, model = str(name).partition('.')
    # Any other source is refused: it would be read for the architecture too.
    return library, model.removeprefix('hf-hub:timm/')


def _timm_names() -> list[str]:
    import timm

    return timm.list_models() + timm.list_models(include_tags=True)


def _wants_weights(settings: Mapping) -> bool:
    return any(settings.get(key) for key in SOURCES)


def _check_name(name: str, model: str, known: list[str]) -> None:
    if model not in known:
        close = ', '.join(get_close_matches(model, known))
        hint = f' The nearest are {close}.' if close else ''
        raise ValueError(
            f'There is no backbone {name!r}. Give timm.NAME or '
            f"torchvision.NAME, from that library's list_models().{hint} For "
            'other weights, give a timm model pretrained_cfg_overlay='
            'dict(file=...) or dict(hf_hub_id=...).'
        )
