# What `safcar-mm prepare something-else` writes, for configs to choose from.
data = dict(
    type='BoxTrackDataset',
    data_root='data/something_else',
    data_prefix=dict(video='videos'),
    track_store='gt.tracks',
    classes='compositional/labels.json',
)
# The official validation lists are the test sets, so training reads none.
compositional = dict(
    train=dict(data, ann_file='compositional/train.csv'),
    test=dict(data, ann_file='compositional/val.csv'),
)
# The few-shot stages differ from that split in their lists and classes.
fewshot_base = dict(
    train=dict(
        ann_file='fewshot/base_train.csv', classes='fewshot/base_labels.json'
    ),
    test=dict(
        ann_file='fewshot/base_val.csv', classes='fewshot/base_labels.json'
    ),
)
fewshot_5shot = dict(
    train=dict(
        ann_file='fewshot/5shot_train.csv', classes='fewshot/novel_labels.json'
    ),
    test=dict(
        ann_file='fewshot/5shot_val.csv', classes='fewshot/novel_labels.json'
    ),
)
