"""A rotated RetinaNet small enough to train on a CPU, on the images of tools/draw_demo_data.py."""

val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric', score_thr=0.3)
test_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric', score_thr=0.3, report=True)

model = dict(
    type='mmdet.RetinaNet',
    data_preprocessor=dict(
        type='mmdet.DetDataPreprocessor',
        mean=[110, 110, 110],
        std=[60, 60, 60],
        pad_size_divisor=32,
        boxtype2tensor=False,
    ),
    backbone=dict(
        type='mmdet.ResNet',
        depth=18,
        stem_channels=16,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        norm_eval=False,
    ),
    neck=dict(type='mmdet.FPN', in_channels=[32], out_channels=32, num_outs=1),
    bbox_head=dict(
        type='RotatedRetinaHead',
        num_classes=3,
        in_channels=32,
        feat_channels=32,
        stacked_convs=2,
        anchor_generator=dict(
            type='FakeRotatedAnchorGenerator',
            angle_version='le90',
            scales=[2.5],
            ratios=[1.0],
            strides=[8],
        ),
        bbox_coder=dict(type='DeltaXYWHTRBBoxCoder', angle_version='le90', proj_xy=True),
        reg_decoded_bbox=True,
        loss_cls=dict(type='mmdet.FocalLoss', use_sigmoid=True),
        loss_bbox=dict(type='GDLoss_v1', loss_type='kld', fun='log1p', tau=1.0, loss_weight=2.0),
    ),
    train_cfg=dict(
        assigner=dict(
            type='mmdet.MaxIoUAssigner',
            pos_iou_thr=0.35,
            neg_iou_thr=0.25,
            min_pos_iou=0.01,
            iou_calculator=dict(type='RBboxOverlaps2D'),
        ),
        sampler=dict(type='mmdet.PseudoSampler'),
        allowed_border=-1,
        pos_weight=-1,
    ),
    test_cfg=dict(
        nms_pre=300,
        min_bbox_size=0,
        score_thr=0.05,
        nms=dict(type='nms_rotated', iou_threshold=0.1),
        max_per_img=100,
    ),
)

load_image = dict(type='mmdet.LoadImageFromFile')
resize = dict(type='mmdet.Resize', scale=(128, 128), keep_ratio=True)
load_boxes = [
    dict(type='mmdet.LoadAnnotations', with_bbox=True, box_type='qbox'),
    dict(type='ConvertBoxType', box_type_mapping=dict(gt_bboxes='rbox')),
]
flip = dict(type='mmdet.RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal'])
pack = dict(
    type='mmdet.PackDetInputs',
    meta_keys=('img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor'),
)
dataset = dict(
    type='DOTADataset',
    metainfo=dict(classes=('plane', 'ship', 'vehicle')),
    ann_file='labelTxt/',
    data_prefix=dict(img_path='images/'),
)
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        **dataset,
        data_root='data/demo/train/',
        pipeline=[load_image, *load_boxes, resize, flip, pack],
    ),
)
val_dataloader = dict(
    batch_size=8,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        **dataset,
        data_root='data/demo/val/',
        test_mode=True,
        # Boxes are loaded after Resize: predictions come back in the original image's pixels.
        pipeline=[load_image, resize, *load_boxes, pack],
    ),
)
test_dataloader = val_dataloader

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=12, val_interval=3)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=5e-3), clip_grad=dict(max_norm=10))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', eta_min=1e-4, convert_to_iter_based=True),
]
default_scope = 'mmrotate'
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=80),
    checkpoint=dict(type='CheckpointHook', max_keep_ckpts=1),
)
randomness = dict(seed=0)
