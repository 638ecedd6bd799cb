import numpy as np
import pytest
import torch
from mmengine import DefaultScope

from safcar_mm import config_path
from safcar_mm.detection import Detector
from safcar_mm.detection.loading import read_config
from safcar_mm.video import open_video
from tests.detection.tiny import drifting_video, tiny_detector

DEVICES = ['cpu', pytest.param('cuda', marks=pytest.mark.cuda)]


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    return tiny_detector(tmp_path_factory.mktemp('detector'))


@pytest.fixture
def video(tmp_path):
    return open_video(drifting_video(tmp_path / 'a.mp4', 0))


@pytest.mark.parametrize('device', DEVICES)
def test_boxes_equal_those_of_inference_detector(files, video, device):
    from mmdet.apis import inference_detector, init_detector

    detector = Detector(
        *files, device=device, precision='float32', batch_size=4
    )
    with (
        DefaultScope.overwrite_default_scope('mmdet'),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
    ):
        stock = init_detector(files[0], str(files[1]), 'random', device)
        results = detector.detect(video.frames())
        for frame, ours in zip(video.frames(), results, strict=True):
            sample = inference_detector(stock, frame[..., ::-1].copy())
            theirs = sample.pred_instances.numpy()
            assert len(theirs) == 4
            np.testing.assert_allclose(ours.xyxy, theirs.bboxes, atol=0.01)
            np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-4)
            np.testing.assert_array_equal(ours.labels, theirs.labels)


@pytest.mark.parametrize('device', DEVICES)
def test_bfloat16_keeps_boxes_in_float32(files, video, device):
    exact, rounded = (
        next(
            Detector(*files, device=device, precision=p).detect(
                video.read([0])
            )
        )
        for p in ('float32', 'bfloat16')
    )
    assert 0 < np.abs(rounded.scores - exact.scores).max() < 0.02
    assert np.abs(rounded.xyxy - exact.xyxy[0]).max(1).min() < 0.5
    assert rounded.xyxy.dtype == np.float32


def test_the_switch_leaves_the_hosts_modules(files, video, monkeypatch):
    (fast,) = Detector(*files, precision='float32').detect(video.read([0]))
    monkeypatch.setenv('SAFCAR_FAST_PATH', '0')
    detector = Detector(*files, precision='float32')
    kinds = {type(module) for module in detector._model.modules()}
    assert torch.nn.BatchNorm2d in kinds
    assert not [kind for kind in kinds if 'safcar' in kind.__module__]
    (plain,) = detector.detect(video.read([0]))
    np.testing.assert_allclose(plain.xyxy, fast.xyxy, atol=0.01)


def test_a_detector_may_be_built_in_inference_mode(files, video):
    (usual,) = Detector(*files).detect(video.read([0]))
    with torch.inference_mode():
        detector = Detector(*files)
    (found,) = detector.detect(video.read([0]))
    np.testing.assert_array_equal(found.xyxy, usual.xyxy)


def test_a_stride_covers_every_frame_to_the_last(files, video):
    passed = []
    detector = Detector(*files, stride=3, score_threshold=0.3)
    tracks = detector.track(video, passed.append)
    assert passed == [1, 3, 2]
    assert set(tracks.frames) == set(range(6))
    assert (tracks.width, tracks.height, tracks.num_frames) == (64, 48, 6)
    assert tracks.fps == 12 and (tracks.scores > 0.3).all()


def test_classes_are_chosen_by_name(files, video):
    counts = {}
    for label, name in enumerate(['hand', 'object']):
        (found,) = Detector(*files, classes=[name]).detect(video.read([0]))
        assert (found.labels == label).all()
        counts[name] = len(found.labels)
    assert sum(counts.values()) == 4
    with pytest.raises(ValueError, match=r"no class 'cup'.* hand, object"):
        Detector(*files, classes=['cup'])


def test_the_global_scope_is_left_alone(files, video):
    with DefaultScope.overwrite_default_scope('mmaction'):
        assert len(Detector(*files, score_threshold=0.3).track(video))
        assert DefaultScope.get_current_instance().scope_name == 'mmaction'


def test_weights_of_another_model_are_refused(files, tmp_path):
    with pytest.raises(ValueError, match=r'does not fit.*size mismatch'):
        Detector('faster_rcnn_r18_fpn_jhmdb', files[1])
    saved = torch.load(files[1], weights_only=True)
    del saved['state_dict']['rpn_head.rpn_cls.bias']
    torch.save(saved, tmp_path / 'less.pth')
    with pytest.raises(ValueError, match=r'lacks rpn_head\.rpn_cls\.bias'):
        Detector(files[0], tmp_path / 'less.pth')


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'stride': 0}, 'stride is 0'),
        ({'batch_size': -1}, 'batch_size is -1'),
        ({'score_threshold': 50}, 'score_threshold is 50'),
        ({'device': 'cuda:99'}, "no device 'cuda:99'"),
    ],
)
def test_bad_settings_are_named(files, options, message):
    with pytest.raises(ValueError, match=message):
        Detector(*files, **options)


def test_a_recognition_config_is_refused(files):
    with pytest.raises(ValueError, match='not an MMDetection config'):
        Detector(config_path('jhmdb_late'), files[1])


def test_stock_configs_are_found_by_name():
    config = read_config('mmdet::retinanet/retinanet_r18_fpn_1x_coco.py')
    assert config.model.type == 'RetinaNet'
