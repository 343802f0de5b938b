"""For MMRotate 0.3.x: a rotated FCOS small enough for a CPU, on the demo's images.

Without a GPU, run MMRotate's scripts through tools/on_cpu.py.
"""

# These lines are all that a config of your own needs. `with_rates` goes in data.val and data.test.
custom_imports = dict(imports=['mmrotate_falsealarm.mmdet2'])
with_rates = dict(type='FalseAlarmDataset', dataset_type='DOTADataset')
evaluation = dict(interval=3, metric='mAP', score_thr='best_f1', save_best='miss_rate', rule='less')

model = dict(
    type='RotatedFCOS',
    backbone=dict(
        type='ResNet',
        depth=18,
        stem_channels=16,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        norm_eval=False,
    ),
    neck=dict(type='FPN', in_channels=[32], out_channels=32, num_outs=1),
    bbox_head=dict(
        type='RotatedFCOSHead',
        num_classes=3,
        in_channels=32,
        feat_channels=32,
        stacked_convs=2,
        strides=[8],
        regress_ranges=((-1, 1e8),),
        norm_cfg=dict(type='GN', num_groups=4),
        bbox_coder=dict(type='DistanceAnglePointCoder', angle_version='le90'),
        separate_angle=True,  # The rotated IoU loss needs a GPU.
        loss_bbox=dict(type='GIoULoss'),
        loss_angle=dict(type='L1Loss'),
    ),
    train_cfg=None,
    test_cfg=dict(nms_pre=300, score_thr=0.05, nms=dict(iou_thr=0.1), max_per_img=100),
)

load = dict(type='LoadImageFromFile')
prepare = [dict(type='Normalize', mean=[110] * 3, std=[60] * 3), dict(type='DefaultFormatBundle')]
dataset = dict(classes=('plane', 'ship', 'vehicle'), version='le90')
val = dict(
    **with_rates,
    **dataset,
    ann_file='data/demo/val/labelTxt/',
    img_prefix='data/demo/val/images/',
    pipeline=[
        load,
        dict(
            type='MultiScaleFlipAug',
            img_scale=(128, 128),
            transforms=[dict(type='RResize'), *prepare, dict(type='Collect', keys=['img'])],
        ),
    ],
)
data = dict(
    samples_per_gpu=8,
    workers_per_gpu=0,
    train=dict(
        type='DOTADataset',
        **dataset,
        ann_file='data/demo/train/labelTxt/',
        img_prefix='data/demo/train/images/',
        pipeline=[
            load,
            dict(type='LoadAnnotations', with_bbox=True),
            dict(type='RResize', img_scale=(128, 128)),
            dict(type='RRandomFlip', flip_ratio=0.5, version='le90'),
            *prepare,
            dict(type='Collect', keys=['img', 'gt_bboxes', 'gt_labels']),
        ],
    ),
    val=val,
    test=val,
)

runner = dict(type='EpochBasedRunner', max_epochs=12)
optimizer = dict(type='AdamW', lr=5e-3)
optimizer_config = dict(grad_clip=dict(max_norm=10))
lr_config = dict(policy='CosineAnnealing', min_lr=1e-4, by_epoch=False)
checkpoint_config = dict(interval=1, max_keep_ckpts=1)
log_config = dict(interval=80, hooks=[dict(type='TextLoggerHook')])
log_level, workflow, dist_params = 'INFO', [('train', 1)], dict(backend='nccl')
load_from = resume_from = None
mp_start_method = 'fork'
