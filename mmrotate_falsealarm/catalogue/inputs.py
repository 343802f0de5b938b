"""The words about how the input was read, and what seems to be wrong with it."""

INPUT = {
    'format_masks': ('PNG masks', 'PNG 掩码'),
    'of_masks': ('masks', '按掩码评估'),
    'false_pixels': ('False pixel rate (Fa): {value}', '虚警像素率（Fa）：{value}'),
    'masks_unscored': (
        'The predictions have masks too, and their boxes are scored. For the masks, set iou_type '
        "to 'segm' (--iou-type segm).",
        '预测结果还含有掩码，此处评估的是框。如需评估掩码，请把 iou_type 设为 segm。',
    ),
    'masks_as_boxes': (
        'Not everything has a mask, so the boxes around the predicted masks are scored.',
        '并非所有目标都有掩码，因此评估的是预测掩码的外接框。',
    ),
    'mended': (
        'Objects: {added} added, {changed} changed, {removed} removed.',
        '目标：新增 {added} 个，修改 {changed} 个，删除 {removed} 个。',
    ),
    'hard_negatives': (
        'Cut {count:#patch}, of at most {most:,}. Mend the labels before you train on them, and '
        'never cut them from a test set.',
        '已裁出 {count} 个图块（最多 {most:,} 个）。请先修正标注再用于训练，且不要从测试集中裁取。',
    ),
    'labelme_unseen': (
        'The images of {count:#LabelMe file} were not found. Put them into that folder under the '
        'names in imagePath, or write the files again with --images.',
        '有 {count} 个 LabelMe 文件找不到图像。请按 imagePath 中的名称把图像放入该目录，'
        '或加上 --images 重新生成。',
    ),
    'compiling': (
        'Compiling for this machine, which takes some seconds. Later runs start at once.',
        '正在为本机编译，需要几秒钟。以后的运行会立即开始。',
    ),
    'format_texts': (
        'a text file for each image, with x1 y1 x2 y2',
        '每张图像一个文本文件（x1 y1 x2 y2）',
    ),
    'format_xml': ('an XML file for each image', '每张图像一个 XML 文件'),
    'format_columns': ('a table with --columns', '用 --columns 说明的表格'),
    'format_tasks': ('Task1, Task2 or comp4_det files', 'Task1、Task2 或 comp4_det 文件'),
    'labels': ('labels', '标注'),
    'predictions': ('predictions', '预测结果'),
    'read_labels': (
        'Ground truth: {format}, {objects:#object} in {images:#image}.',
        '标注：{format}，{images} 张图像，共 {objects} 个目标。',
    ),
    'read_predictions': (
        'Predictions: {format}, {detections:#detection}.',
        '预测结果：{format}，共 {detections} 个检测。',
    ),
    'passed_over': (
        'Did not read {count:#other file} in {path}: {files}.',
        '{path} 中另有 {count} 个文件未读取：{files}。',
    ),
    'titles': (
        'Skipped a title in {count:#file}, such as {text} in {file}.',
        '跳过了 {count} 个文件中的标题行，如 {file} 中的 {text}。',
    ),
    'flagged_shapes': (
        'Did not count {count:#shape} with the flag false_alarm as labels. '
        'Clear the flag to accept one.',
        '有 {count} 个形状带有 false_alarm 标记，未计为标注。取消该标记即可计入。',
    ),
    'lines': (
        'Did not count the lines, which have no area: {names}.',
        '线段没有面积，未计入：{names}。',
    ),
    'labels_without_image': (
        'Did not read {count:#label file} without an image: {files}.',
        '有 {count} 个标注文件没有对应的图像，未读取：{files}。',
    ),
    'ids_coco': (
        'The numbers of the predicted classes are read as the ids of categories.',
        '预测类别的编号按 COCO 类别 id 读取。',
    ),
    'ids_from-0': (
        'The numbers of the predicted classes are read as counting from 0.',
        '预测类别的编号按从 0 开始读取。',
    ),
    'ids_from-1': (
        'The numbers of the predicted classes are read as counting from 1.',
        '预测类别的编号按从 1 开始读取。',
    ),
    'ids_names': (
        'The numbers of the predicted classes are read as names.',
        '预测类别的编号按类别名称读取。',
    ),
    'classes_numbered': (
        'The classes are numbers; name them with --classes.',
        '类别只有编号，可用 --classes 给出名称。',
    ),
    'classes_in_order': (
        'Labels follow the order of the categories: {names}.',
        '类别编号按标注文件中的顺序：{names}。',
    ),
    'difficult_counted': (
        'Difficult objects: {count} (counted, as in MMRotate; see --ignore-difficult).',
        '困难目标 {count} 个（与 MMRotate 一样计入评测，参见 --ignore-difficult）。',
    ),
    'difficult_ignored': (
        'Difficult objects: {count} (ignored).',
        '困难目标 {count} 个（已忽略）。',
    ),
    'as_in_training': (
        "The labels are read as a training's data loader reads them.",
        '标注按训练时数据加载器的方式读取。',
    ),
    'quads_matter': (
        "Some labels are no rectangles. MMRotate's loader makes them rectangles, so its log would "
        'have {other:#hit}, not {now}. For those figures, add --as-in-training.',
        '部分标注不是矩形。MMRotate 的加载器会把它们变成矩形，因此日志中的命中数是 {other} '
        '而不是 {now}。如需日志中的结果，请加上 --as-in-training。',
    ),
    'quads_in_file': (
        "Some labels in ann_file are no rectangles, and are scored as written. MMRotate's loader "
        'makes them rectangles, which gives {other:#hit}, not {now}.',
        'ann_file 中的部分标注不是矩形，按原样评估。MMRotate 的加载器会把它们变成矩形，'
        '此时命中数是 {other} 而不是 {now}。',
    ),
    'loaded_already': (
        "The pickle's labels came through the data loader, so --as-in-training changes nothing. "
        "For VOCMetric's figures, add --use-legacy-coordinate.",
        'pickle 中的标注已经过数据加载器，--as-in-training 不再改变它们。'
        '如需 VOCMetric 的结果，请加上 --use-legacy-coordinate。',
    ),
    'capped': (
        "COCO's mAP leaves out {count:#detection} beyond the best {cap} of an image and class. The "
        'rates count them.',
        'COCO 的 mAP 只取每图每类的前 {cap} 个检测，略去了 {count} 个；各项比率仍计入它们。',
    ),
    'no_difficulty': (
        '--ignore-difficult has no effect: these labels mark no difficulty.',
        '这些标注没有困难标记，--ignore-difficult 不起作用。',
    ),
    'horizontal_objects': (
        'The labels are horizontal and the predictions are not, so a box that is turned to fit its '
        'object well may still have a low IoU.',
        '标注是水平框而预测结果不是，因此即使旋转框与目标贴合，IoU 也可能偏低。',
    ),
    'horizontal': (
        'The predictions are horizontal, so each object is the horizontal box around it.',
        '预测结果是水平框，因此每个目标都取其外接水平框。',
    ),
    'skipped': (
        'Skipped the predictions on {count:#image} without labels.',
        '跳过了 {count} 张无标注图像上的预测。',
    ),
    'counted_as_background': (
        'Counted {count:#image} without labels as background.',
        '{count} 张无标注的图像按纯背景计入。',
    ),
    'untested_empty': (
        'Left out {count:#empty image} that the model was not tested on.',
        '有 {count} 张空图像未参与测试，未计入。',
    ),
    'pictures_unlabelled': (
        '{count:#image} in the folder have no label file, and do not count. If they are empty, add '
        '--unlabelled background.',
        '文件夹中有 {count} 张图像没有标注文件，未计入。如果它们不含目标，'
        '请加上 --unlabelled background。',
    ),
    'pictures_lacking': (
        'The folder {folder} (--images) lacks {count:#labelled image}: {ids}.',
        '文件夹 {folder}（--images）中缺少 {count} 张已标注的图像：{ids}。',
    ),
    'images_unknown': (
        'The labels leave out empty images, so their number is not known, and FPPI is undefined. '
        'Give the folder of the images with --images.',
        '标注不包含空图像，图像总数未知，因此无法计算每图虚警数。请用 --images 给出图像文件夹。',
    ),
    'images_untested': (
        'The predictions never name {count:#labelled image} ({names}). That explains '
        '{misses:#miss}, {share:.0%} of all.',
        '有 {count} 张已标注的图像没有任何预测（{names}），由此产生 {misses} 个漏警，'
        '占全部漏警的 {share:.0%}。',
    ),
    'classes_absent': (
        'There are no results for {count:#class} ({names}). That explains {misses:#miss}, '
        '{share:.0%} of all.',
        '有 {count} 个类别没有任何结果（{names}），由此产生 {misses} 个漏警，'
        '占全部漏警的 {share:.0%}。',
    ),
    'left_out': (
        'Left out {count:#prediction} with a label outside the class list.',
        '有 {count} 个预测的类别不在类别列表中，未计入。',
    ),
    'keeps_nothing': (
        'score_thr keeps nothing: the highest score is {highest:.4g}.',
        '阈值过高，没有保留任何检测：最高置信度为 {highest:.4g}。',
    ),
    'columns_unused': (
        'Did not use these columns of {file}: {names}.',
        '{file} 中的这些列未使用：{names}。',
    ),
    'rows_repeated': (
        'Left out {count:#row} that repeat another, as Ultralytics does.',
        '与 Ultralytics 一样，略去了 {count} 个重复的行。',
    ),
    'tasks_undone': (
        'Left out {count:#task} without an annotation.',
        '有 {count} 个任务尚未标注，未计入。',
    ),
    'visdrone_others': (
        "Left out {count:#box} of the category 0 or 'others', as VisDrone's toolkit does.",
        '与 VisDrone 的评测工具一样，略去了 {count} 个类别为 0 或 others 的框。',
    ),
    'crowds': (
        'Crowds: {count} (never missed, and detections on them are no false alarms). If these are '
        'single objects, as in masks that CVAT exports, set their iscrowd to 0.',
        '群体标注 {count} 个（不计漏警，其上的检测也不计虚警）。如果它们其实是单个目标'
        '（如 CVAT 导出的掩码），请把 iscrowd 改为 0。',
    ),
    'regions': (
        'Regions to ignore: {count} (detections on them are no false alarms).',
        '忽略区域 {count} 个（其上的检测不计虚警）。',
    ),
    'attributes_unknown': (
        'The attributes have {count:#row} for no known image: {ids}.',
        '属性表中有 {count} 行找不到对应的图像：{ids}。',
    ),
    'area_unknown': (
        'FP per km² leaves out {count:#image} whose gsd or size is absent or absurd: {ids}.',
        '有 {count} 张图像的分辨率或尺寸缺失或不合理，未计入每平方千米虚警数：{ids}。',
    ),
    'not_drawn': (
        '{count:#image} could not be opened, and were not drawn: {ids}.',
        '有 {count} 张图像无法打开，未绘制：{ids}。',
    ),
    'drawing_colours': (
        'In the pictures, hits are yellow, false alarms are red-orange and misses are blue.',
        '图中黄色为命中，橙红色为虚警，蓝色为漏警。',
    ),
    'drawn_before': (
        'The folder also holds {count:#picture} that this run did not draw.',
        '文件夹中还有 {count} 张图片不是本次绘制的。',
    ),
    'labelme_kept': (
        'Kept {count:#LabelMe file} that the folder already had.',
        '已存在的 {count} 个 LabelMe 文件保持不变。',
    ),
}


CROSS_CHECK = {
    'misread': (
        'Read in another way, a sample of the images has {other} objects found instead of {now}. '
        '{remedy}',
        '换一种方式读取，抽样图像中检出的目标会从 {now} 个变为 {other} 个。{remedy}',
    ),
    'sentences': ('{first} {second}', '{first}{second}'),
    'seems_normalised': (
        'The {side} seem to have normalised coordinates, and the other side pixels.',
        '{side}的坐标似乎已归一化，而另一方以像素为单位。',
    ),
    'mend_normalised': (
        'Add --normalised, with --images for the sizes.',
        '请加上 --normalised，并用 --images 提供图像尺寸。',
    ),
    'mend_normalised_in_code': (
        "Multiply them by each image's width and height.",
        '请乘以每张图像的宽和高。',
    ),
    'seems_angles': ('The angles seem to be in another unit.', '角度单位似乎不对。'),
    'mend_angles': ('Add --angles {unit}.', '请加上 --angles {unit}。'),
    'mend_angles_in_code': (
        'Convert them from {unit} to clockwise radians.',
        '请把角度从 {unit} 换算为顺时针的弧度。',
    ),
    'seems_counter_clockwise': (
        'The predicted angles seem to turn counter-clockwise.',
        '预测的角度似乎以逆时针为正。',
    ),
    'mend_counter_clockwise': ('Change their sign.', '请将其取反。'),
    'seems_xywh': ('Each bbox seems to be {layout}.', 'bbox 似乎是 {layout}。'),
    'mend_xywh': (
        "Write it as COCO's x y w h, or as CSV with a header.",
        '请改为 COCO 的 x y w h，或改存为带表头的 CSV。',
    ),
    'mend_xywh_in_code': (
        "Convert those of the {side} to x1 y1 x2 y2, or to the Evaluator's box_format.",
        '请把{side}的框转换为 x1 y1 x2 y2，或 Evaluator 的 box_format 所指的格式。',
    ),
    'seems_columns': (
        'The boxes of the {side} seem to be {layout}.',
        '{side}的框似乎是 {layout}。',
    ),
    'mend_columns': (
        'Add --columns {roles}.',
        '请加上 --columns {roles}。',
    ),
    'seems_fifth': (
        'The boxes of the {side} seem to be x1 y1 x2 y2 with a score or a label, and five numbers '
        'are read as cx cy w h angle.',
        '{side}的框看起来是 x1 y1 x2 y2 加上置信度或类别，而五个数会按 cx cy w h angle 读取。',
    ),
    'mend_fifth': ('Leave out the fifth number.', '请去掉第五个数。'),
    'seems_resized': (
        'The ground truth seems to be resized while the predictions are not.',
        '标注似乎经过了缩放，而预测没有。',
    ),
    'mend_resized': (
        'Give the label files as the ground truth instead, or put LoadAnnotations after Resize in '
        'the test pipeline.',
        '请改用标注文件，或在测试流程中把 LoadAnnotations 放到 Resize 之后。',
    ),
    'mend_resized_in_code': (
        'Put LoadAnnotations after Resize in the test pipeline, or set ann_file to the labels.',
        '请在测试流程中把 LoadAnnotations 放到 Resize 之后，或用 ann_file 指定标注文件。',
    ),
    'seems_flipped': (
        'Some images were flipped, and outside a Runner it is not known which boxes were flipped '
        'back.',
        '部分图像经过了翻转，而在 Runner 之外无法得知哪些框已经翻转回来。',
    ),
    'mend_flipped': (
        'Remove RandomFlip from the test pipeline, or test with a Runner.',
        '请从测试流程中去掉 RandomFlip，或用 Runner 进行测试。',
    ),
    'seems_from_1': (
        'The predicted classes seem to count from 1 ({swaps}).',
        '预测类别似乎从 1 开始编号（{swaps}）。',
    ),
    'mend_from_1': (
        'Add --category-ids from-1, or mend the order of --classes.',
        '请加上 --category-ids from-1，或调整 --classes 的顺序。',
    ),
    'seems_from_0': (
        'The predicted classes seem to count from 0 ({swaps}).',
        '预测类别似乎从 0 开始编号（{swaps}）。',
    ),
    'mend_from_0': (
        "Give the model's classes with --classes, and add --category-ids from-0.",
        '请用 --classes 给出模型的类别，并加上 --category-ids from-0。',
    ),
    'seems_class_order': (
        'The classes seem to be in another order ({swaps}).',
        '类别顺序似乎不对（{swaps}）。',
    ),
    'mend_class_order': (
        "Give the model's order with --classes, and say what its numbers are with --category-ids.",
        '请用 --classes 给出模型的类别顺序，并用 --category-ids 说明编号方式。',
    ),
    **dict.fromkeys(
        ['mend_from_1_in_code', 'mend_from_0_in_code', 'mend_class_order_in_code'],
        (
            "List the data set's classes in the order in which the model was trained, so that "
            'both sides give a class the same label.',
            '请按模型训练时的顺序列出数据集的 classes，使双方的类别编号一致。',
        ),
    ),
    'seems_image_order': (
        'The detections of most images fit the objects of another image.',
        '多数图像的检测与另一张图像的目标吻合。',
    ),
    'mend_image_order': (
        'Give --image-list in the order that was tested, or mend the image ids.',
        '请用 --image-list 给出测试时的图像顺序，或修正图像 id。',
    ),
    'mend_image_order_in_code': (
        'Test again on this data set, as the results must follow its order of images.',
        '结果必须与数据集的图像顺序一致，请在这个数据集上重新测试。',
    ),
    'classes_swapped': (
        'Most detections of some classes lie on objects of one other class ({swaps}). Check the '
        'names under which the results were saved.',
        '某些类别的检测大多落在另一类别的目标上（{swaps}）。请核对保存结果时使用的类别名称。',
    ),
}


HOSTS = {
    'doubt_in_run': (
        'The figures are NaN, because they would probably be wrong. {doubt} If the input is right '
        'as it is, set trust_inputs=True.',
        '结果很可能有误，因此记为 NaN。{doubt}如果输入确实无误，请设置 trust_inputs=True。',
    ),
    'not_coco': (
        "COCO's protocol does not allow {names}, so mAP is not COCO's, and there is no bbox_mAP.",
        'COCO 评测协议不允许 {names}，因此 mAP 不是 COCO 的 mAP，也没有 bbox_mAP。',
    ),
    'map_is_voc': (
        "mAP is PASCAL VOC's. For COCO's, as CocoMetric gives it, set metric='bbox'.",
        "这里的 mAP 按 PASCAL VOC 计算。如需 CocoMetric 的 mAP，请设置 metric='bbox'。",
    ),
    'proposal_nums_rules': (
        'max_dets has no effect, because proposal_nums sets the cap to {cap}.',
        'proposal_nums 已把上限设为 {cap}，max_dets 不起作用。',
    ),
    'categories_unscored': (
        "The file's other categories are not among the classes, and are not scored: {names}.",
        '标注文件中的这些类别不在类别列表中，未参与评测：{names}。',
    ),
    'other_splits': (
        'Left out the labels of {count:#image} outside the data set.',
        '有 {count} 张图像不在数据集中，其标注未计入。',
    ),
    'empty_change_map': (
        'They make mAP {ours:.4f}. The stock {name} leaves them out and gives {stock:.4f}, as '
        'filter_empty_gt=True would here.',
        '计入后 mAP 为 {ours:.4f}。原版 {name} 不计入空图像，得到 {stock:.4f}；'
        '设置 filter_empty_gt=True 可得到相同结果。',
    ),
    'boxes_only': (
        'Proposals are not scored. For {names}, keep CocoMetric beside this metric.',
        '这里不评测候选框。如需 {names}，请同时保留 CocoMetric。',
    ),
    'coco_recall_levels': (
        "As in CocoMetric, AP is COCO's, by 101 points. For eval_mode='11points', "
        'set protocol=None.',
        "替换 COCO 评测器时，AP 按 COCO 的 101 点计算。如需 eval_mode='11points'，"
        '请设置 protocol=None。',
    ),
    'only_submission': (
        'merge_patches alone only writes a submission. For figures, set scene_ann_dir to the '
        'labelTxt folder of the whole scenes.',
        '只设置 merge_patches 时仅生成提交文件。如需评测，'
        '请把 scene_ann_dir 设为整幅场景的 labelTxt 文件夹。',
    ),
    'empty_counted': (
        '{count} of the {images} images are empty, and false alarms on them count.',
        '{images} 张图像中有 {count} 张不含目标，其上的虚警同样计入。',
    ),
    'empty_filtered': (
        '{count} of the {images} images are empty. filter_empty_gt=True may have left out others, '
        'with their false alarms.',
        '{images} 张图像中有 {count} 张不含目标。'
        'filter_empty_gt=True 可能已去掉其他空图像及其虚警。',
    ),
}
