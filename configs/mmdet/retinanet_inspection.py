"""Surface defects, judged as a factory does: by whole parts, each seen by several cameras."""

_base_ = 'mmdet::retinanet/retinanet_r50_fpn_1x_coco.py'

model = dict(bbox_head=dict(num_classes=3))
train_dataloader = dict(dataset=dict(metainfo=dict(classes=('scratch', 'pit', 'stain'))))
val_dataloader = test_dataloader = train_dataloader

val_evaluator = dict(
    type='mmrotate_falsealarm.FalseAlarmMetric',
    protocol=None,  # COCO's protocol, the default with an ann_file, knows only IoU.
    criterion=dict(scratch='cover:0.5', pit='distance:8', stain='centre'),
    ignore_duplicates=True,  # A scratch may be found in several pieces.
    level='scene',
    scene_pattern=r'(.+)_cam\d+',  # part017_cam0 and part017_cam1 show one part.
    max_escape_rate=0.01,
    score_thr='target',
)
test_evaluator = val_evaluator
default_hooks = dict(checkpoint=dict(save_best='falsealarm/overkill_rate', rule='less'))
