"""The manual's commands and code, run as they are written."""

import re
import shlex

from mmengine.config import Config

from safcar_mm.cli import main
from tests import tiny
from tests.processes import ROOT


def blocks(page, language):
    text = (ROOT / 'docs' / page).read_text()
    return re.findall(rf'^```{language}\n(.*?)^```', text, re.M | re.S)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in ''.join(blocks('own-data.md', 'bash')).splitlines():
        program, *arguments = shlex.split(line)
        assert program == 'safcar-mm'
        capsys.readouterr()
        assert main(arguments) == 0, capsys.readouterr().err
    printed = capsys.readouterr().out
    (code,) = blocks('own-data.md', 'python')
    exec(code)
    best_class = re.match(r"\[\('(.*?)'", capsys.readouterr().out)[1]
    assert best_class in Config.fromfile('boxes.py').classes
    assert best_class in printed


def test_the_mixing_example_trains(
    painted, tmp_path, monkeypatch, quick_runners
):
    monkeypatch.chdir(tmp_path)
    data = tmp_path / 'data/sthv2'
    data.mkdir(parents=True)
    (data / 'videos').symlink_to(painted / 'videos')
    (data / 'boxes.tracks').symlink_to(painted / 'gt.tracks')
    (data / 'sthv2_train_list_videos.txt').write_text(
        'clip0.mp4 0\nclip1.mp4 173\n'
    )
    (code,) = blocks('mixing.md', 'python')
    (tmp_path / 'mixed.py').write_text(code)
    cfg = Config.fromfile('mixed.py')
    tiny.shrink(cfg)
    cfg.default_hooks.checkpoint = None
    model = tiny.make_runner(cfg, tmp_path).train()
    assert model.neck.fusions[0][0].w_vy.weight.any()


def test_links_lead_somewhere():
    pages = [ROOT / 'README.md', *(ROOT / 'docs').glob('*.md')]
    for page in pages:
        for link in re.findall(r'\]\((?!http)(.*?)\)', page.read_text()):
            name, _, anchor = link.partition('#')
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            if anchor:
                titles = re.findall(r'^#+ (.*)', target.read_text(), re.M)
                slugs = [
                    re.sub(r'[^\w -]', '', title).lower().replace(' ', '-')
                    for title in titles
                ]
                assert anchor in slugs, (page.name, link)
