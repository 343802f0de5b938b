"""One data set in every format, written as the tools write it."""

import math
from pathlib import Path

import numpy as np
from support import CLASSES, quad, write, write_image

SIZE = 1000, 900


def corners(box):
    return np.reshape(quad(box), (4, 2))


def upright(box):
    return [*corners(box).min(axis=0), *corners(box).max(axis=0)]


def tags(**values):
    return ''.join(f'<{name}>{value}</{name}>\n' for name, value in values.items())


def boxes_of(record):
    return [
        (box.tolist(), CLASSES[label]) for box, label in zip(record['bboxes'], record['labels'])
    ]


def xml_files(records, shape):
    for own in records:
        objects = ''.join(
            f'<object>\n{tags(name=name, difficult=0)}{shape(box)}</object>\n'
            for box, name in boxes_of(own)
        )
        size = tags(size=tags(width=SIZE[0], height=SIZE[1]))
        write(f'gt/{own["img_id"]}.xml', f'<annotation>\n{size}{objects}</annotation>\n')
    return 'gt'


def rolabelimg(records):
    return xml_files(
        records, lambda box: tags(robndbox=tags(**dict(zip(['cx', 'cy', 'w', 'h', 'angle'], box))))
    )


def dior(records):
    names = [
        f'{axis}_{c}'
        for c in ('left_top', 'right_top', 'right_bottom', 'left_bottom')
        for axis in 'xy'
    ]
    return xml_files(
        records, lambda box: tags(robndbox=tags(**dict(zip(names, quad(box)))), angle=7)
    )


def unturned(box):
    x, y, w, h, angle = box
    return [x - w / 2, y - h / 2, x + w / 2, y + h / 2], math.degrees(angle) % 360


def voc_from_cvat(records):
    def shape(box):
        ends, degrees = unturned(box)
        rotation = tags(attribute=tags(name='rotation', value=degrees))
        return tags(
            bndbox=tags(**dict(zip(['xmin', 'ymin', 'xmax', 'ymax'], ends))), attributes=rotation
        )

    return xml_files(records, shape)


def cvat(records):
    def shape(box, name):
        (x1, y1, x2, y2), degrees = unturned(box)
        place = f'xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"'
        return f'<box label="{name}" {place} rotation="{degrees}"/>\n'

    images = ''.join(
        f'<image name="val/{own["img_id"]}.jpg">\n'
        f'{"".join(shape(*row) for row in boxes_of(own))}</image>\n'
        for own in records
    )
    return write(
        'gt.xml', f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n{images}</annotations>'
    )


def coco_from_cvat(records):
    def entry(image, box, name):
        (x1, y1, x2, y2), degrees = unturned(box)
        shape = dict(
            bbox=[x1, y1, x2 - x1, y2 - y1], segmentation=[], attributes=dict(rotation=degrees)
        )
        return dict(image_id=image, category_id=CLASSES.index(name) + 1, **shape)

    images = [dict(id=k, file_name=f'{own["img_id"]}.jpg') for k, own in enumerate(records)]
    annotations = [entry(k, *row) for k, own in enumerate(records) for row in boxes_of(own)]
    categories = [dict(id=k, name=name) for k, name in enumerate(CLASSES, 1)]
    return write('gt.json', dict(images=images, annotations=annotations, categories=categories))


def labelme(records, folder='gt'):
    for own in records:
        shapes = [
            dict(label=name, points=corners(box).tolist(), shape_type='rotation', score=score)
            for (box, name), score in zip(boxes_of(own), own.get('scores', [None] * 99))
        ]
        write(
            f'{folder}/{own["img_id"]}.json', dict(shapes=shapes, imagePath=f'{own["img_id"]}.jpg')
        )
    return folder


def table(records, header='Filename,Label,cx,cy,w,h,Angle', path='gt.csv', numbers=list):
    rows = [
        ','.join(
            map(str, [own['img_id'] + '.jpg', name, *numbers(box), *([score] if score else [])])
        )
        for own in records
        for (box, name), score in zip(boxes_of(own), own.get('scores', [None] * 99))
    ]
    return write(path, '\n'.join([header, *rows, '']))


def yolo_files(records, folder, detect=False):
    for own in records:
        rows = []
        for (box, name), score in zip(boxes_of(own), own.get('scores', [None] * 99)):
            low, high = np.reshape(upright(box), (2, 2))
            points = np.array([(low + high) / 2, high - low]) if detect else corners(box)
            rows.append(
                ' '.join(
                    map(
                        str,
                        [CLASSES.index(name), *(points / SIZE).flat, *([score] if score else [])],
                    )
                )
            )
        if rows:
            write(f'{folder}/{own["img_id"]}.txt', '\n'.join(rows) + '\n')
    return folder


def data_yaml(records, detect=False):
    """Half of the images lie in a subfolder."""
    for folder, part in (('val', records[::2]), ('val/night', records[1::2])):
        yolo_files(part, f'set/labels/{folder}', detect)
        for own in part:
            write_image(f'set/images/{folder}/{own["img_id"]}.jpg', SIZE)
    return write(
        'set/data.yaml',
        f'path: /elsewhere/set\ntrain: images/train\nval: images/val\nnames: {CLASSES}\n',
    )


def predictions_json(records, path='run/predictions.json'):
    entries = [
        dict(
            image_id=0,
            file_name=own['img_id'] + '.jpg',
            category_id=CLASSES.index(name) + 1,
            score=score,
            rbox=box,
            poly=quad(box),
        )
        for own in records
        for (box, name), score in zip(boxes_of(own), own['scores'])
    ]
    write('run/args.yaml', 'task: obb')
    return Path(write(path, entries)).parent


def fair1m(records, folder='gt'):
    for own in records:
        objects = ''
        for (box, name), score in zip(boxes_of(own), own.get('scores', [None] * 99)):
            points = ''.join(tags(point=f'{x},{y}') for x, y in corners(box)[[0, 1, 2, 3, 0]])
            result = tags(name=name, **({'probability': score} if score else {}))
            objects += tags(object=tags(coordinate='pixel', possibleresult=result, points=points))
        write(f'{folder}/{own["img_id"]}.xml', tags(annotation=tags(objects=objects)))
    return folder


def label_studio(records):
    def region(box, name):
        (x, y), width, height = corners(box)[0] / SIZE * 100, box[2] / SIZE[0], box[3] / SIZE[1]
        value = dict(x=x, y=y, width=width * 100, height=height * 100, rectanglelabels=[name])
        value['rotation'] = math.degrees(box[4]) % 360
        size = dict(original_width=SIZE[0], original_height=SIZE[1])
        return dict(type='rectanglelabels', value=value, **size)

    tasks = [
        dict(
            annotations=[dict(result=[region(*row) for row in boxes_of(own)])],
            data=dict(image=f'/data/upload/3/0a1b2c3d-{own["img_id"]}.jpg'),
        )
        for own in records
    ]
    return write('gt.json', tasks)


def text_files(records, folder, row):
    """``row`` takes the class, the horizontal box and the score, which is None for labels."""
    for own in records:
        scores = own.get('scores', [None] * 99)
        rows = [row(name, upright(box), score) for (box, name), score in zip(boxes_of(own), scores)]
        write(f'{folder}/{own["img_id"]}.txt', ''.join(f'{cells}\n' for cells in rows))
    return folder


def _joined(*cells, mark=' '):
    return mark.join(str(cell) for cell in cells if cell is not None)


def named_rows(records, folder):
    return text_files(records, folder, lambda name, box, score: _joined(name, score, *box))


def kitti(records, folder):
    return text_files(
        records, folder, lambda name, box, score: _joined(name, 0, 0, -1, *box, *[1.5] * 7, score)
    )


def visdrone(records, folder):
    """With its first three categories for our classes."""

    def row(name, box, score):
        size, hidden = np.subtract(box[2:], box[:2]), -1 if score else 0
        return _joined(
            *box[:2], *size, score or 1, CLASSES.index(name) + 1, hidden, hidden, mark=','
        )

    return text_files(records, folder, row)


def inferencer(records, folder):
    for own in records:
        fields = {key: np.asarray(own[key]).tolist() for key in ('labels', 'scores', 'bboxes')}
        write(f'{folder}/preds/{own["img_id"]}.json', fields)
    return folder


def cvat_yolo(records):
    yolo_files(records, 'gt/obj_train_data')
    for own in records:
        write_image(f'gt/obj_train_data/{own["img_id"]}.jpg', SIZE)
    write('gt/train.txt', ''.join(f'data/obj_train_data/{own["img_id"]}.jpg\n' for own in records))
    write('gt/obj.names', '\n'.join(CLASSES))
    return write('gt/obj.data', 'classes = 3').parent


LABELS = [rolabelimg, dior, voc_from_cvat, cvat, coco_from_cvat, labelme, table, data_yaml]
LABELS += [fair1m, label_studio, cvat_yolo]
RESULTS = {
    'fair1m': lambda records: fair1m(records, 'pred'),
    'inferencer': lambda records: inferencer(records, 'pred'),
    'predictions.json': predictions_json,
    'x-anylabeling': lambda records: labelme(records, 'pred'),
    'csv': lambda records: table(records, 'image,class,cx,cy,w,h,angle,confidence', 'pred.csv'),
    'csv corners': lambda records: table(
        records, 'IMAGE,CLASS,X1,Y1,X2,Y2,X3,Y3,X4,Y4,SCORE', 'pred.csv', quad
    ),
    'csv degrees': lambda records: table(
        records,
        'image,class,cx,cy,w,h,angle_deg,score',
        'pred.csv',
        lambda box: [*box[:4], math.degrees(box[4])],
    ),
}
