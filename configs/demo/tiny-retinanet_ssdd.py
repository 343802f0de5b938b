"""The tiny detector on real SAR ships, scored by DOTAMetric too.

It expects SSDD in DOTA's format: data/ssdd/{train,test}/{images,labelTxt}.
"""

_base_ = './tiny-retinanet.py'

val_evaluator = dict(
    _delete_=True,
    metrics=[
        dict(type='DOTAMetric'),
        dict(type='mmrotate_falsealarm.FalseAlarmMetric', score_thr=0.3),
    ],
)
test_evaluator = val_evaluator

model = dict(bbox_head=dict(num_classes=1, anchor_generator=dict(scales=[1.5, 4])))

ships = dict(classes=('ship',))
train_dataloader = dict(dataset=dict(data_root='data/ssdd/train/', metainfo=ships))
val_dataloader = dict(dataset=dict(data_root='data/ssdd/test/', metainfo=ships))
test_dataloader = val_dataloader
_base_.train_dataloader.dataset.pipeline[3].scale = (256, 256)
_base_.val_dataloader.dataset.pipeline[1].scale = (256, 256)
_base_.test_dataloader.dataset.pipeline[1].scale = (256, 256)
