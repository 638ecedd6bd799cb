from unittest.mock import Mock

import pytest

from safcar_mm.acceleration import allocator
from safcar_mm.apis import Predictor
from safcar_mm.detection import Detector
from safcar_mm.video import open_video
from tests.detection.tiny import drifting_video, tiny_detector
from tests.tiny_demo import demo_config, random_checkpoint


@pytest.fixture
def mallopt(monkeypatch):
    """Stands in for the C library's function, as yet uncalled."""
    library = Mock()
    monkeypatch.setattr(allocator, 'ctypes', library)
    monkeypatch.setattr(allocator.platform, 'libc_ver', lambda: ('glibc', ''))
    allocator.keep_freed_memory.cache_clear()
    yield library.CDLL().mallopt
    allocator.keep_freed_memory.cache_clear()


def test_library_calls_leave_the_allocator_alone(mallopt, tmp_path):
    video = drifting_video(tmp_path / 'a.mp4', 0)
    Detector(*tiny_detector(tmp_path), device='cpu').track(open_video(video))
    config = demo_config(tmp_path, 'video')
    checkpoint = random_checkpoint(config, tmp_path / 'video.pth')
    Predictor(checkpoint, device='cpu').predict(video)
    assert not mallopt.called
    allocator.keep_freed_memory()
    assert mallopt.called
