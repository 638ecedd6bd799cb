_base_ = 'video_charades_1shot.py'

train_dataloader = dict(dataset=dict(ann_file='novel_10shot.csv'))
test_dataloader = train_dataloader
