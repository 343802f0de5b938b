"""The words of the HTML report."""

PAGE = {
    'title_report': ('Detection report', '目标检测评测报告'),
    'title_acceptance': ('Acceptance report', '目标检测验收报告'),
    'title_comparison': ('Comparison of models', '模型对比报告'),
    'title_figures': ('The figures', '评测结果'),
    'title_classes': ('By class', '各类别结果'),
    'title_iou': ('By IoU threshold', '各 IoU 阈值下的结果'),
    'title_coco': (
        "COCO's twelve figures, over all scores",
        'COCO 的十二项指标（与置信度阈值无关）',
    ),
    'title_extra': ('Further rates', '其他指标'),
    'title_by': ('By {name}', '按{name}分组'),
    'title_trade_off': ('Other thresholds', '其他阈值'),
    'title_verdict': ('Requirements', '指标要求'),
    'title_targets': ('The threshold for the limits', '满足指标要求的阈值'),
    'title_curves': ('Misses against false alarms', '漏警与虚警的权衡'),
    'title_where': ('Where the errors are', '错误出在哪里'),
    'title_why': ('Why the errors happen', '错误的原因'),
    'title_matrix': ('Confusion matrix', '混淆矩阵'),
    'title_worst': ('Images with the most errors', '错误最多的图像'),
    'title_crops': ('The errors, seen', '错误样例'),
    'title_false_alarm': ('False alarms', '虚警'),
    'title_miss': ('Misses', '漏警'),
    'title_side_by_side': ('Side by side', '指标对比'),
    'title_what_changed': ('What changed most', '变化最大之处'),
    'title_changes': ('By {name}', '按{name}对比'),
    'title_lost': ('Lost: only {a} finds these', '丢失：只有 {a} 检出'),
    'title_gained': ('Gained: only {b} finds these', '新增：只有 {b} 检出'),
    'causes_by_class': ('{kind} by class and cause', '各类别的{kind}原因'),
    'date': ('Date', '日期'),
    'data': ('Data', '数据'),
    'data_size': (
        '{images:#image}, {scenes:#scene}, {objects:#object}',
        '{images} 张图像，{scenes} 个场景，{objects} 个目标',
    ),
    'method': ('Method', '评测方法'),
    'options': ('Options', '参数'),
    'version': ('Version', '版本'),
    'command': ('Command', '命令'),
    'as_scored': ('the data as it was scored', '实际参与评测的数据'),
    'tested_by': ('Tested by', '测试人（签字）'),
    'accepted_by': ('Accepted by', '验收人（签字）'),
    'about_unproven': (
        'A requirement is unproven when the measured rate meets it and its bound does not.',
        '实测值达标而置信上限未达标时，结论为“证据不足”。',
    ),
    'no_bounds': (
        'The measured rates are judged as they are. No confidence was set, so there are no bounds.',
        '未设定置信水平，因此直接按实测值判定，不计算置信上限。',
    ),
    'threshold_from_data': (
        'The threshold was chosen on this same data. For an acceptance, choose it on other images.',
        '该阈值是在这批数据上选出的。正式验收时，应在另一批图像上选定阈值。',
    ),
    'reset': ('Reset', '复位'),
    'card_miss': ('{errors} of {trials} objects were missed', '{trials} 个目标中漏掉 {errors} 个'),
    'card_false_alarm': (
        '{errors} of {trials} alarms were false',
        '{trials} 次报警中有 {errors} 次是虚警',
    ),
    'card_interval': (
        '95% interval at {threshold}: {ends}',
        '95% 置信区间：{ends}，对应{threshold}',
    ),
    'card_fppi': ('{value} false alarms per image (FPPI)', '平均每张图像 {value} 个虚警'),
    'card_lamr': ('Log-average miss rate: {value}', '对数平均漏警率：{value}'),
    'card_best_f1': (
        'Best F1: {value}, at score >= {score_thr}',
        'F1 最高为 {value}（置信度 >= {score_thr}）',
    ),
    'mean_of_ious': ('mean of {count} IoU thresholds', '{count} 个 IoU 阈值的平均'),
    'over_all_scores': ('over all scores', '与置信度阈值无关'),
    'about_counts': (
        'A detection that finds an object is a true positive (TP), any other is a false positive '
        '(FP), and an object that nothing finds is a false negative (FN).',
        '检出了目标的检测记为命中，其余检测记为虚警，没有被检出的目标记为漏警。',
    ),
    'about_intervals': (
        'They hold for new scenes like these, if the model was not trained on these.',
        '只要模型没有用这些数据训练过，该区间就适用于同类的新场景。',
    ),
    'about_class_table': (
        'Click a heading to sort. Click a class to see its own curves. AP is over all scores.',
        '点击表头可排序，点击类别可查看它的曲线。AP 与置信度阈值无关。',
    ),
    'about_curves': (
        'A higher score threshold gives fewer false alarms and more misses. The curves are for all '
        'classes together, and the dots mark the threshold shown above.',
        '阈值越高，虚警越少，漏警越多。曲线是所有类别的总体结果，圆点对应上方显示的阈值。',
    ),
    'about_two_curves': (
        'The dots mark the thresholds at which the models are compared.',
        '圆点是两个模型参与对比时的阈值。',
    ),
    'about_matrix': (
        'Rows are true classes and columns are predicted ones. A false alarm and a miss that fit '
        'each other make one entry. "Unmatched" holds all other errors, whatever their cause.',
        '行是真实类别，列是预测类别。相互匹配的一个虚警和一个漏警合为一项；'
        '其余错误无论原因，都计入“未匹配”。',
    ),
    'most_errors_only': (
        'Only the {count} classes with the most errors are shown.',
        '只列出错误最多的 {count} 个类别。',
    ),
    'no_objects': (
        'The labels hold no objects, so there is no curve and no F1.',
        '标注中没有任何目标，因此没有曲线和 F1。',
    ),
    'no_detections': (
        'There are no detections, so there is no curve and no F1.',
        '没有任何检测，因此没有曲线和 F1。',
    ),
    'clearly_worse': ('These slices are clearly worse than the whole:', '以下分组明显差于总体：'),
    'none_clearly_worse': (
        'No slice is clearly worse than the whole.',
        '没有哪个分组明显差于总体。',
    ),
    'slice_worse': (
        '{by} {name}: {rate} {value}, against {pooled} overall',
        '{by} {name}：{rate} {value}，总体为 {pooled}',
    ),
    'crops_shown': ('{shown} of {total} shown', '共 {total} 个，显示 {shown} 个'),
    'check_labels': (
        'The most confident come first. A confident "background" alarm is often a real object '
        'whose label is missing, so check these before blaming the model.',
        '按置信度从高到低排列。置信度很高的“背景误检”往往是漏标的真实目标，请先核对标注。',
    ),
    'key_hit': ('hit', '命中'),
    'key_false_alarm': ('false alarm', '虚警'),
    'key_miss': ('missed object', '漏警目标'),
    'key_partner': ('the box that the caption quotes', '说明中引用的框'),
    'key_object': ('other object', '其他目标'),
    'key_detection': ('other detection', '其他检测'),
    'close': ('Close', '关闭'),
    'arrow_keys': ('The arrow keys go to the next picture.', '按方向键可切换图片。'),
    'further_classes': ('other classes', '其他类别'),
    'notes_at': (
        'The figures in these notes are at {threshold}.',
        '这些说明中的数字对应{threshold}。',
    ),
    'see_the_rest': (
        'To see the rest, list all errors in a file, or draw them on the images:',
        '如需查看其余错误，可把全部错误列入文件，或绘制在图像上：',
    ),
    'no_pictures': (
        'The images were not given, so there are no pictures of the errors.',
        '未提供图像，因此没有错误样例。',
    ),
    'pictures_unopened': (
        '{count:#image} with errors could not be opened, and are not shown: {ids}.',
        '有 {count} 张含错误的图像无法打开，未予显示：{ids}。',
    ),
    'made_by': (
        'Made by mmrotate_falsealarm {version}.',
        '由 mmrotate_falsealarm {version} 生成。',
    ),
    'axis_fppi': ('False alarms per image (FPPI)', '每图虚警数'),
    'axis_miss_rate': ('Miss rate', '漏警率'),
    'axis_false_alarm_rate': ('False alarm rate', '虚警率'),
    'axis_recall': ('Recall', '召回率'),
    'axis_precision': ('Precision', '精确率'),
    'axis_scores': ('Score threshold', '置信度阈值'),
    'axis_rates': ('Rate', '比率'),
    'all_classes': ('all classes', '所有类别'),
    'other_classes': ('smaller classes', '其他类别'),
    'limit_of': ('{rate} limit', '{rate}上限'),
    'line_target': ('meets the limits: {value}', '达标阈值：{value}'),
    'line_best_f1': ('best F1: {value}', 'F1 最高：{value}'),
}
