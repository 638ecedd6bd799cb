"""The files of Something-Else's official splits, and our names for them."""

VIDEO_FOLDERS = (
    '20bn-something-something-v2',
    '20bn-something-something-v2-frames',
    'videos',
    'frames',
)
BOXES = [f'bounding_box_smthsmth_part{n}.json' for n in range(1, 5)]
# Our class lists with their sources, then the clip tables that use them.
LISTS = {
    ('compositional/labels.json', 'compositional/labels.json'): {
        'compositional/train.csv': 'compositional/train.json',
        'compositional/val.csv': 'compositional/validation.json',
    },
    ('fewshot/base_labels.json', 'base_labels.json'): {
        'fewshot/base_train.csv': 'base_training_set.json',
        'fewshot/base_val.csv': 'base_validation_set.json',
    },
    ('fewshot/novel_labels.json', 'finetune_labels.json'): {
        # The authors spell these `_train` and `_training`.
        'fewshot/5shot_train.csv': 'finetune_5shot_train*.json',
        'fewshot/5shot_val.csv': 'finetune_5shot_val*.json',
        'fewshot/10shot_train.csv': 'finetune_10shot_train*.json',
        'fewshot/10shot_val.csv': 'finetune_10shot_val*.json',
    },
}
# The authors give separate detections for the two splits.
DETECTIONS = {'det.tracks': 'compositional', 'fewshot/det.tracks': 'fewshot'}
