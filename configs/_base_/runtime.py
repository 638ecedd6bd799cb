# What every config shares: the runner, its hooks and the loaders' skeletons.
custom_imports = dict(imports=['safcar_mm'])
default_scope = 'mmaction'
runner_type = 'SAFCARRunner'

train_dataloader = dict(
    batch_size=16,
    num_workers=8,
    persistent_workers=True,
    sampler=dict(type='DefaultSampler', shuffle=True),
    collate_fn=dict(type='collate_clips'),
    dataset=dict(type='BoxTrackDataset'),
)
test_dataloader = dict(
    batch_size=4,
    num_workers=8,
    sampler=dict(type='DefaultSampler', shuffle=False),
    collate_fn=dict(type='collate_clips'),
    dataset=dict(type='BoxTrackDataset', test_mode=True),
)
test_evaluator = dict(type='ClipMetric')
test_cfg = dict(type='TestLoop')

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=20, ignore_last=False),
    # No `save_best`: the last epoch is the result, so no split picks it.
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=3),
    sync_buffers=dict(type='SyncBuffersHook'),
    training_data=dict(type='TrainingDataHook'),
    visualization=dict(type='BoxTrackVisualizationHook'),
)
env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),
)
log_processor = dict(type='LogProcessor', window_size=20, by_epoch=True)
load_from = None
resume = False
