# The architecture that the Something-Else authors used for their boxes.
_base_ = 'faster_rcnn_r50_fpn_hand_object.py'

load_from = (
    'https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/'
    'faster_rcnn_r101_fpn_mstrain_3x_coco/'
    'faster_rcnn_r101_fpn_mstrain_3x_coco_20210524_110822-4d4d2ca8.pth'
)
model = dict(backbone=dict(depth=101))
