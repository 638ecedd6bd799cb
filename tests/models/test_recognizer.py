from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from mmengine.model import convert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.runner.checkpoint import load_state_dict

from safcar_mm.acceleration import gpu_training
from safcar_mm.models.encoders.track_geometry import signed_root
from safcar_mm.models.heads.fused_head import FusedHead
from safcar_mm.models.layers.temporal import SequenceBatchNorm
from tests import tiny


def three_heads(**changes):
    return tiny.tsm(si_head=tiny.RELATIONAL, fused_head={}, **changes)


def ready(config):
    return tiny.randomise(tiny.build(config)).eval()


def trained(config=None, **meta):
    model = tiny.build(config or tiny.tsm())
    model(tiny.random_inputs(), tiny.samples([0, 1], **meta), mode='loss')
    return model


def predict(model, inputs=None, count=2, **meta):
    inputs = inputs or tiny.random_inputs()
    with torch.no_grad():
        return model(inputs, tiny.samples([0] * count, **meta), mode='predict')


@pytest.mark.parametrize('config', [tiny.tsm(), three_heads()])
def test_boxes_reach_all_three_modes(config):
    model = ready(config)
    inputs = tiny.random_inputs()
    moved = dict(inputs, boxes=tiny.random_inputs(seed=1)['boxes'])
    for run in (
        lambda x: model(x, stage='head'),
        lambda x: model(x, stage='neck').video,
        lambda x: model.parse_losses(model.loss(x, tiny.samples([0, 1])))[0],
        lambda x: predict(model, x)[0].pred_score,
    ):
        assert not torch.allclose(run(inputs), run(moved), atol=1e-7, rtol=0)


def test_loss_is_smoothed_cross_entropy():
    config = tiny.tsm()
    config['cls_head']['label_smooth_eps'] = 0.2
    model, inputs = ready(config), tiny.random_inputs(clips=4)
    loss = model(inputs, tiny.samples([2, 1]), mode='loss')['loss_cls']
    labels = torch.tensor([2, 2, 1, 1])
    expected = F.cross_entropy(
        model(inputs, stage='head'), labels, label_smoothing=0.2
    )
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize('multi_label', [False, True])
def test_views_pool_by_mean_softmax_or_maximum_sigmoid(multi_label):
    config = tiny.tsm()
    if multi_label:
        config['cls_head'].update(
            multi_class=True, loss_cls=dict(type='BCELossWithLogits')
        )
    model, inputs = ready(config), tiny.random_inputs(clips=6)
    views = model(inputs, stage='head')[3:]
    expected = (
        views.sigmoid().amax(0) if multi_label else views.softmax(1).mean(0)
    )
    sample = predict(model, inputs, multi_label=multi_label)[1]
    torch.testing.assert_close(sample.pred_score, expected, atol=1e-4, rtol=0)
    assert sample.pred_label.tolist() == [expected.argmax()]


def test_scores_do_not_depend_on_how_many_views_run_at_once():
    model, inputs = ready(three_heads()), tiny.random_inputs(clips=6)
    together = predict(model, inputs)[1].pred_score
    model.max_testing_views = 4
    torch.testing.assert_close(predict(model, inputs)[1].pred_score, together)


def test_three_heads_have_a_loss_and_a_score_each():
    model = tiny.randomise(tiny.build(three_heads()))
    losses = model(tiny.random_inputs(), tiny.samples([0, 1]), mode='loss')
    assert set(losses) == {
        'loss_boxes',
        'loss_video',
        'loss_fused',
        'top1_acc',
    }
    model.parse_losses(losses)[0].backward()
    assert all(p.grad is not None and p.grad.any() for p in model.parameters())
    scores = predict(model.eval())[0].stream_scores
    assert set(scores) == {'boxes', 'video', 'fused'}


@pytest.mark.parametrize('video', [False, True])
def test_box_branches_learn_apart_and_predict_together(video):
    config = tiny.tsm(si_head=dict(tiny.RELATIONAL, num_classes=3))
    if not video:
        config.update(backbone=None, cls_head=None, neck=None)
    model, inputs = ready(config), tiny.random_inputs()
    branches = model.logits(inputs, by_branch=True)['cls']
    assert not torch.allclose(*branches)
    torch.testing.assert_close(model(inputs, stage='head'), branches.mean(0))
    each = [F.cross_entropy(b, torch.tensor([2, 0])) for b in branches]
    loss = model(inputs, tiny.samples([2, 0]), mode='loss')['loss_cls']
    torch.testing.assert_close(loss, sum(each) / 2)


def test_a_missing_stream_leaves_the_others_score():
    model, inputs = ready(three_heads()), tiny.random_inputs()
    both = predict(model, inputs)[0].stream_scores
    no_video = {key: inputs[key] for key in inputs if key != 'imgs'}
    no_boxes = dict(inputs, box_mask=torch.zeros_like(inputs['box_mask']))
    for partial, stream in (
        (no_video, 'boxes'),
        (no_boxes, 'video'),
        (dict(imgs=inputs['imgs']), 'video'),
    ):
        score = predict(model, partial)[0].pred_score
        torch.testing.assert_close(score, both[stream])
    with pytest.raises(ValueError, match='needs imgs'):
        predict(ready(tiny.tsm()), no_video)


def test_another_frame_count_is_refused():
    inputs = tiny.random_inputs()
    inputs['imgs'] = inputs['imgs'][:, :2]
    with pytest.raises(ValueError, match=r'2 frames and backbone\.num_seg'):
        tiny.build(tiny.tsm())(inputs)


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        (dict(neck=None), 'give a neck'),
        (dict(precision='half'), "precision is 'half'"),
        (
            dict(data_preprocessor=dict(blending=dict(type='MixupBlending'))),
            'but not boxes',
        ),
        (
            dict(cls_head=dict(tiny.tsm()['cls_head'], multi_class=True)),
            'BCELossWithLogits',
        ),
    ],
)
def test_bad_configs_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        tiny.build(tiny.tsm(**changes))


@pytest.mark.parametrize(
    ('meta', 'message'),
    [
        (dict(class_names=tiny.CLASSES[::-1]), 'class names.*order differs'),
        (dict(class_names=('a', *tiny.CLASSES[1:])), "only one .* has 'a'"),
        (dict(category_names=('cup',)), 'category names'),
    ],
)
def test_a_checkpoint_refuses_other_names(meta, message):
    model = tiny.build(tiny.tsm()).eval()
    load_state_dict(model, trained(category_names=('hand',)).state_dict())
    assert model.names['class_names'] == tiny.CLASSES
    with pytest.raises(ValueError, match=message):
        predict(model, **meta)


def test_a_checkpoint_without_fusion_weights_trains_but_does_not_test():
    concat = trained(tiny.tsm(neck=dict(type='SAFNeck', mode='concat')))
    model = tiny.build(tiny.tsm())
    load_state_dict(model, concat.state_dict())
    with pytest.raises(ValueError, match=r'lacks.*neck\.fusions'):
        predict(model)
    model(tiny.random_inputs(), tiny.samples([0, 1]), mode='loss')
    assert predict(model)[0].pred_score.sum() == pytest.approx(1)


def test_box_weights_that_the_model_would_ignore_are_refused():
    fewer = dict(tiny.RELATIONAL, summary_channels=0)
    model = tiny.build(tiny.tsm(si_head=fewer, fused_head={})).eval()
    load_state_dict(model, trained(three_heads()).state_dict())
    with pytest.raises(ValueError, match=r'no place for .*summary'):
        predict(model)


def neck(mode, **options):
    return tiny.tsm(neck=dict(type='SAFNeck', mode=mode, **options))


BOXES_ALONE = dict(
    type='SAFCARRecognizer', si_head=dict(tiny.RELATIONAL, num_classes=3)
)


@pytest.mark.parametrize(
    ('trained_as', 'tested_as', 'message'),
    [
        (neck('late'), neck('concat'), r'no place for .neck\.'),
        (three_heads(), BOXES_ALONE, r'no place for .backbone\.'),
        (tiny.tsm(), tiny.tsm(si_head=None, neck=None), 'no place for'),
        (neck('late'), neck('late', tokens='pool'), 'flatten, not .* pool'),
        (
            neck('cascaded', stages=[2, 3]),
            neck('sequential', stages=[2, 3]),
            'is cascaded .* not sequential',
        ),
    ],
)
def test_another_models_checkpoint_is_refused(trained_as, tested_as, message):
    model = tiny.build(tested_as).eval()
    load_state_dict(model, trained(trained_as).state_dict())
    with pytest.raises(ValueError, match=message):
        predict(model)


def test_frozen_features_refuse_a_base_with_another_fusion():
    model = tiny.build(dict(neck('concat'), freeze_features=True))
    load_state_dict(model, trained(neck('late')).state_dict())
    with pytest.raises(ValueError, match=r'is late .* not concat'):
        model(tiny.random_inputs(), tiny.samples([0, 1]), mode='loss')


def test_weights_and_scores_that_are_not_finite_are_refused():
    model = trained(BOXES_ALONE).eval()
    inputs = tiny.random_inputs()
    inputs['boxes'][1] *= 1e38
    with pytest.raises(ValueError, match=r"clip 'far' are not finite"):
        predict(model, inputs, clip_id='far')
    weights = model.state_dict()
    weights['si_head.fc_cls.bias'][0] = torch.nan
    with pytest.raises(ValueError, match=r'fc_cls\.bias is not finite'):
        load_state_dict(tiny.build(BOXES_ALONE), weights)


def test_sync_bn_changes_no_result_in_one_process():
    config = tiny.tsm(fused_head={})
    results = []
    for convert in (lambda model: model, convert_sync_batchnorm):
        torch.manual_seed(0)
        model = convert(tiny.build(config)).train()
        results.append(model(tiny.random_inputs(), stage='head'))
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)


@pytest.mark.parametrize('affine', [False, True])
def test_sequence_batch_norm_is_batch_norm_with_its_state(affine):
    stock = torch.nn.BatchNorm1d(4, affine=affine)
    ours = SequenceBatchNorm(4, affine=affine)
    ours.load_state_dict(stock.state_dict())
    for training in (True, False):
        x = 3 * torch.randn(2, 5, 4) + 1
        expected = stock.train(training)(x.mT).mT
        torch.testing.assert_close(ours.train(training)(x), expected)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())


@pytest.mark.parametrize(
    ('processes', 'accumulation', 'expected'),
    [(1, 1, [8, 8]), (2, 1, []), (1, 2, [])],
)
def test_only_whole_steps_of_one_process_are_compiled(
    monkeypatch, processes, accumulation, expected
):
    class OnGpu(torch.Tensor):
        is_cuda = True

    model = tiny.build(
        tiny.tsm(si_head=None, neck=None, compile_backbone=True)
    )
    model.train_step(
        dict(
            inputs=dict(imgs=torch.zeros(2, 1, 4, 32, 32, 3)),
            data_samples=tiny.samples([0, 1]),
        ),
        OptimWrapper(torch.optim.SGD(model.parameters(), 0), accumulation),
    )
    compiled = []
    monkeypatch.setattr(gpu_training, 'get_world_size', lambda: processes)
    monkeypatch.setattr(
        gpu_training,
        '_compiled_call',
        lambda: lambda _, x: compiled.append(len(x)),
    )
    monkeypatch.setattr(model.backbone, 'forward', lambda x: x)
    for clips in (2, 1, 2):
        imgs = torch.zeros(clips, 4, 1, 1, 3).as_subclass(OnGpu)
        model.video_stream(dict(imgs=imgs))
    # A compiled graph would skip the hooks of inner fusion.
    model.backbone.layer3.register_forward_hook(print)
    model.video_stream(dict(imgs=imgs))
    assert compiled == expected


def test_frozen_features_need_base_weights_and_never_move():
    model = tiny.build(tiny.tsm(freeze_features=True))
    batch = tiny.random_inputs(), tiny.samples([0, 1])
    with pytest.raises(ValueError, match='Set load_from to the base model'):
        model(*batch, mode='loss')
    base = trained().state_dict()
    model.load_state_dict(base)
    model.train()(*batch, mode='loss')['loss_cls'].backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    changed = {
        key.rpartition('.')[0]
        for key, value in model.state_dict().items()
        if not torch.equal(value, base[key])
    }
    assert changed == {'cls_head.fc_cls', 'si_head.fc_cls'}


def test_freezing_holds_the_features_and_leaves_the_heads_their_dropout():
    model = tiny.build(three_heads(freeze_features=True)).train()
    encoder, norm = model.si_head.encoder, model.fused_head.norm
    for part in (model.backbone, model.neck, encoder, norm):
        assert not any(module.training for module in part.modules())
    for head in (model.si_head, model.cls_head, model.fused_head):
        assert head.training and head.dropout.training


def test_a_copy_runs_its_own_weights():
    model, inputs = ready(three_heads()), tiny.random_inputs()
    expected, copy = model(inputs, stage='head'), deepcopy(model)
    tiny.randomise(model)
    torch.testing.assert_close(copy(inputs, stage='head'), expected)


def test_the_fused_head_reads_the_video_under_the_boxes():
    head = FusedHead(3, si_channels=1, video_channels=1).eval()
    seen = []
    head.norm.register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    grid = torch.tensor([[[1, 2], [4, 8]], [[1, 5], [4, 8]], [[3, 5], [4, 8]]])
    # The top right cell and half of its neighbour; one cell; no box.
    boxes = torch.tensor(
        [[0.25, -1, 1, 0.5], [0.5, 0, 1, 0.5], [0, 0, 0.5, 1]]
    )
    inputs = dict(
        boxes=boxes[None, :, None],
        box_mask=torch.tensor([[[True], [True], [False]]]),
    )
    head(torch.zeros(1, 1), [grid[None, ..., None].float()], inputs)
    content_and_change = torch.tensor([[5 / 3, 2], [5, 3], [5, 0.5]])
    torch.testing.assert_close(
        seen[0][0], signed_root(content_and_change), atol=1e-3, rtol=0
    )


def test_three_heads_train_on_both_pathways_of_slowfast():
    model = tiny.build(tiny.slowfast(si_head=tiny.RELATIONAL, fused_head={}))
    losses = model(tiny.random_inputs(clips=1), tiny.samples([0]), mode='loss')
    model.parse_losses(losses)[0].backward()
    assert model.fused_head.fc_cls.weight.grad.shape == (
        3,
        32 + 2 * (72 + 144),
    )
