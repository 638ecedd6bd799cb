"""Reading the manual's pages, and running their blocks as a reader would."""

import argparse
import re
import runpy
import shlex
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from safcar_mm.cli import main
from safcar_mm.demo.motions import VERBS
from safcar_mm.shipped_configs import find_config
from tests.processes import ROOT

PAGES = {
    page.stem: page
    for page in (*ROOT.glob('*.md'), *sorted(ROOT.glob('docs/*.md')))
}
# The manual's output is from the full generated data; tests have the tiny.
TINY = {
    'clip054': 'clip003',
    'demo --data-only': 'demo --size tiny --data-only',
}
# A block with one of these cannot run in a test. Its commands are parsed.
OUT_OF_REACH = {
    r'pip install|make |test_openmmlab_env': 'builds an environment',
    r'tools/dist_': 'starts processes, as tests/test_distributed.py does',
    r'benchmark\.py': 'takes minutes',
    r'jhmdb|cad120': 'needs a data set that is not shipped',
    r'safcar_tsm_r50|concat_fewshot': 'needs a trained ResNet-50',
}


class Block(NamedTuple):
    """A fenced block, and the file that the text before it saves it as."""

    language: str
    text: str
    saved_as: str | None


def blocks(page):
    pattern = r'(?:\sas\s`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```'
    found = re.findall(pattern, PAGES[page].read_text(), re.M | re.S)
    for saved_as, language, text in found:
        for full, tiny in TINY.items():
            text = text.replace(full, tiny)
        yield Block(language, text, saved_as or None)


def commands(block):
    """Each command's words, and the exit status that the page promises."""
    for line in block.text.replace('\\\n', ' ').splitlines():
        for part in line.split('&&'):
            yield shlex.split(part, comments=True), int('exits with 1' in part)


def in_reach(block):
    return not re.search('|'.join(OUT_OF_REACH), block.text)


def run(words):
    """Run a command in this process, and return its exit status."""
    program, *arguments = words[words[0] == 'python' :]
    if program == 'safcar-mm':
        return main(arguments)
    with (
        mock.patch.object(sys, 'argv', [program, *arguments]),
        mock.patch.object(sys, 'path', [str(ROOT / 'tools'), *sys.path]),
    ):
        runpy.run_path(str(ROOT / program), run_name='__main__')
    return 0


class _Parsed(BaseException):
    pass


def parse(words):
    """Check a command against its real parser, and the configs it names."""
    match words:
        case ['make', target]:
            assert f'\n{target}:' in (ROOT / 'Makefile').read_text()
        case ['pip', 'install', *targets]:
            _check_installable(targets[-1])
        case ['tools/test_openmmlab_env.sh', _folder]:
            assert (ROOT / words[0]).is_file()
        case ['tools/dist_train.sh', config, processes, *flags]:
            assert processes.isdigit()
            parse(['safcar-mm', 'train', config, *flags])
        case ['tools/dist_test.sh', config, checkpoint, processes, *flags]:
            assert processes.isdigit()
            parse(['safcar-mm', 'test', config, checkpoint, *flags])
        case _:
            _check_config(_parsed_arguments(words))


def _parsed_arguments(words):
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(*args):
        raise _Parsed(parse_args(*args))

    with (
        mock.patch('argparse.ArgumentParser.parse_args', parse_and_stop),
        pytest.raises(_Parsed) as stop,
    ):
        run(words)
    return stop.value.args[0]


def _check_config(arguments):
    config = getattr(arguments, 'config', None)
    if not config:
        return
    if config.startswith('configs/'):
        assert (ROOT / config).is_file(), config
    elif config.endswith('.py'):
        pages = ''.join(page.read_text() for page in PAGES.values())
        assert f'--out {config}' in pages, f'no command writes {config}'
    else:
        assert Path(find_config(config)).is_file()


def _check_installable(target):
    if not target.startswith('.'):
        assert f"'{target}'" in (ROOT / 'setup.py').read_text()
        return
    for extra in re.findall(r'\w+', target):
        assert f'\n{extra} = [' in (ROOT / 'pyproject.toml').read_text()


def check_output(shown, printed):
    """The lines shown were printed, in order, but for what ``...`` hides.

    Numbers and the names of classes and objects depend on the data.
    """
    lines = iter(map(_without_values, printed.splitlines()))
    for line in shown.splitlines():
        parts = _without_values(line).split('...')
        pattern = '.*'.join(map(re.escape, parts))
        if any(parts):
            assert any(re.fullmatch(pattern, own) for own in lines), line


def _without_values(line):
    values = '|'.join([*VERBS, r"'[a-z ]+'", r'\d(?:[\d,]|\.\d|e-\d)*'])
    # A group of only a few clips has no interval.
    return ' '.join(re.sub(values, '#', line).replace('#% - #%', '').split())
