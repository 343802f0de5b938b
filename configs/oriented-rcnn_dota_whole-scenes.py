"""Test on the validation patches, merged and scored as whole scenes."""

_base_ = './oriented-rcnn_dota.py'

test_dataloader = dict(
    dataset=dict(ann_file='val/annfiles/', data_prefix=dict(img_path='val/images/'))
)
test_evaluator = dict(
    merge_patches=True,
    scene_ann_dir='data/DOTA/val/labelTxt',
    ignore_difficult=True,  # As the DOTA v1.0 benchmark does.
)
