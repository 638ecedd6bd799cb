"""Every block of the manual runs, or is checked by a rule that says why not.

A ``text`` block shows what the block before it prints.
"""

import io
import itertools
import json
import os
import re
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest import mock

import pytest
from mmengine.config import Config
from mmengine.logging import MMLogger

from safcar_mm.cli import COMMANDS
from safcar_mm.clips.lists import read_clips
from safcar_mm.shipped_configs import find_config
from safcar_mm.tracks.formats import FORMATS, read_tracks
from tests import manual, official_layouts, tiny
from tests.detection.tiny import tiny_detector
from tests.manual import PAGES
from tests.processes import ROOT

pytest_plugins = ['tests.tiny_demo']
TUTORIAL = 'own-data'
NEEDS = {
    'detection': [('mmdet',)],
    'onnx': [('onnxscript',), ('torch', '2.9')],
}


def follow(page):
    """Do what a page says, in the current folder."""
    printed = None
    for block in manual.blocks(page):
        if block.saved_as:
            Path(block.saved_as).write_text(block.text)
        if block.language == 'text':
            assert printed is not None, f'nothing ran before:\n{block.text}'
            manual.check_output(block.text, printed)
        output = io.StringIO()
        with (
            redirect_stdout(output),
            redirect_stderr(output),
            # A logger made in the same second would keep its old stream.
            mock.patch.dict(MMLogger._instance_dict, clear=True),
        ):
            ran = HANDLERS[block.language](block, output)
        printed = output.getvalue() if ran else None


def run_shell(block, output):
    for words, status in manual.commands(block):
        if not manual.in_reach(block):
            manual.parse(words)
        elif words[0] == 'cd':
            os.chdir(words[1])
        else:
            assert manual.run(words) == status, output.getvalue()[-2000:]
    return manual.in_reach(block)


def run_python(block, _):
    if not block.text.startswith('_base_'):
        exec(block.text, {})
        return True
    Path('config.py').write_text(block.text)
    config = Config.fromfile('config.py')
    tiny.shrink(config)
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    config.default_hooks.checkpoint = None
    model = tiny.make_runner(config, Path.cwd()).train()
    assert model.neck.fusions[0][0].w_vy.weight.any()


def read_table(block, _):
    Path('table.csv').write_text(block.text)
    if 'x1' in block.text:
        rows = sum(len(boxes) for _, boxes in read_tracks('csv', 'table.csv'))
    else:
        rows = len(read_clips('table.csv').select(None))
    assert rows == block.text.count('\n') - 1


def read_json(block, _):
    assert json.loads(block.text)


# Each returns whether it ran code whose output the page may show.
HANDLERS = {
    'bash': run_shell,
    'python': run_python,
    'csv': read_table,
    'json': read_json,
    # Output is compared in `follow`. The other two are not instructions.
    'text': lambda *_: False,
    'bibtex': lambda *_: False,
    'mermaid': lambda *_: False,
}


@pytest.fixture(scope='module')
def reader_folder(tmp_path_factory, demo, painted):
    """What the pages take for granted, with the tutorial's own files."""
    folder = tmp_path_factory.mktemp('manual')
    shutil.copytree(demo, folder / 'safcar_demo')
    downloads = folder / 'downloads'
    official_layouts.write_something_else_downloads(downloads / 'something')
    official_layouts.write_charades_downloads(downloads / 'charades')
    sthv2 = folder / 'data/sthv2'
    shutil.copytree(painted, sthv2)
    (sthv2 / 'gt.tracks').rename(sthv2 / 'boxes.tracks')
    for split in ('train', 'val'):
        listed = sthv2 / f'sthv2_{split}_list_videos.txt'
        listed.write_text('clip0.mp4 0\nclip1.mp4 173\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        follow(TUTORIAL)
    return folder


@pytest.mark.parametrize('page', sorted(PAGES.keys() - {TUTORIAL}))
def test_page(
    page, reader_folder, demo_run, tmp_path, monkeypatch, quick_runners
):
    # The demo has trained once, for every test that needs it.
    monkeypatch.setattr(
        'safcar_mm.apis.demo.run_demo', lambda *_, **__: demo_run[1]
    )
    for package in NEEDS.get(page, ()):
        pytest.importorskip(*package)
    monkeypatch.chdir(shutil.copytree(reader_folder, tmp_path / 'reader'))
    if page == 'detection':
        for path in tiny_detector(Path()):
            path.rename(path.with_stem('detector'))
        manual.run(['safcar-mm', 'prepare', 'something-else', 'downloads'])
    follow(page)


def test_the_example_reader_fits_convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, data, code, _ = manual.blocks('architecture')
    Path(data.saved_as).write_text(data.text)
    exec(code.text, names := {})
    module = SimpleNamespace(read=names['read'])
    monkeypatch.setitem(sys.modules, 'safcar_mm.tracks.formats.own', module)
    monkeypatch.setitem(FORMATS, 'own', 'own')
    ((video, boxes),) = read_tracks('own', data.saved_as)
    assert (video, boxes.frames.tolist()) == ('clip7', [0, 1])


def test_the_layout_follows_the_import_contract():
    project = (ROOT / 'pyproject.toml').read_text()
    layers = re.search(r'^layers = \[(.*?)\]', project, re.M | re.S)[1]
    table = PAGES['architecture'].read_text().partition('## Layout')[2]
    rows = re.findall(r'^\| (`.*?) \|', table, re.M)
    assert [re.findall(r'`(\w+)', row) for row in reversed(rows)] == [
        re.findall(r'\w+', layer) for layer in layers.split(',')[:-1]
    ]


@pytest.mark.parametrize(
    'line',
    [
        'make nothing',
        'pip install .[nothing]',
        'tools/dist_train.sh configs/nothing.py 8',
        'safcar-mm train nothing',
        'safcar-mm train jhmdb_late --nothing',
        'python tools/benchmark.py nothing',
    ],
)
def test_a_wrong_command_fails_without_running(line):
    with pytest.raises((AssertionError, SystemExit, OSError, ValueError)):
        manual.parse(line.split())


def test_output_must_match():
    printed = 'Wrote a.csv: 3 train\nDone'
    manual.check_output('Wrote a.csv: 1,200 ...\nDone', printed)
    for wrong in ('Wrote b.csv: 3 train', 'Done\nWrote ...'):
        with pytest.raises(AssertionError):
            manual.check_output(wrong, printed)


def prose(page):
    return re.sub(r'^```.*?^```', '', page.read_text(), flags=re.M | re.S)


def quoted():
    """What the pages put in backticks. The changelog also names the past."""
    pages = (page for name, page in PAGES.items() if name != 'CHANGELOG')
    return {s for page in pages for s in re.findall('`(.+?)`', prose(page))}


@pytest.mark.parametrize('page', PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r'\]\((?!http)(.*?)\)', prose(page)):
        name, _, anchor = link.partition('#')
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            slugs = [
                re.sub(r'[^\w -]', '', title).lower().replace(' ', '-')
                for title in re.findall(r'^#+ (.*)', prose(target), re.M)
            ]
            assert anchor in slugs, link


def test_the_readme_leads_to_every_page():
    linked = re.findall(r'(\w[\w-]*)\.md\)', PAGES['README'].read_text())
    assert {*linked, 'README'} == PAGES.keys()


def test_quoted_python_names_exist():
    pytest.importorskip('mmdet')
    for name in re.findall(r'safcar_mm(?:\.\w+)+', ' '.join(quoted())):
        resolve_name(name)


def test_quoted_configs_and_files_exist():
    config = (
        r'(ablations/|safcar_(?!mm|demo)|own_|jhmdb_|faster_rcnn_)[\w{},]+'
    )
    for text in quoted():
        if re.fullmatch(r'(safcar_mm|configs|tools|tests)/[\w/.]*', text):
            assert (ROOT / text).exists(), text
        elif re.fullmatch(config, text):
            choices = (part.split(',') for part in re.split('[{}]', text))
            for parts in itertools.product(*choices):
                find_config(''.join(parts).rpartition('/')[2])


@pytest.mark.parametrize(
    'command', sorted(COMMANDS.keys() - {'train', 'test'})
)
def test_every_option_is_documented(command):
    source = Path(import_module(f'safcar_mm.cli.{command}').__file__)
    text = ''.join(page.read_text() for page in ROOT.glob('docs/*.md'))
    options = re.findall(r"'(--[\w-]+)'", source.read_text())
    assert options and set(options) <= set(re.findall(r'--[\w-]+', text))
