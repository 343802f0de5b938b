"""PASCAL VOC's XML."""

from __future__ import annotations

import re
from copy import deepcopy
from typing import Any, Mapping, Sequence

from lxml import etree

from ..files.json_xml import parse_xml
from ..files.source import File
from ..formats.collector import REGION
from ..messages import decimal
from .labels import MARKS, Edit, Label, Writer
from .windows import Window

_TAGS = ('difficult', 'iscrowd', 'ignore')  # Of the marks.
_ENDS = ('xmin', 'ymin', 'xmax', 'ymax')


def _put(parent: Any, path: str, value: Any) -> None:
    for tag in path.split('/'):
        child = next((c for c in parent if str(c.tag).lower() == tag), None)
        parent = _appended(parent, etree.Element(tag)) if child is None else child
    parent.text = str(value)


def _appended(parent: Any, child: Any) -> Any:
    """Indented like the others."""
    if len(parent):
        child.tail, parent[-1].tail = parent[-1].tail, parent.text
    parent.append(child)
    return child


def _remove(element: Any) -> None:
    if (before := element.getprevious()) is not None:
        before.tail = element.tail
    element.getparent().remove(element)


def _put_number(parent: Any, path: str, value: float) -> None:
    """Many loaders take only whole numbers, unless the file has others."""
    digits = 2 if '.' in (parent.findtext(path) or '') else 0
    _put(parent, path, decimal(round(float(value), digits) + 0.0))


class VocWriter(Writer):
    title = "PASCAL VOC's XML"
    suffix = '.xml'
    folder = 'Annotations'
    holds = (*MARKS, REGION)
    picture_suffix = '.jpg'
    marks_cut_objects = True

    def _root(self, file: File | None) -> Any:
        if not (file and self.source):
            return etree.fromstring('<annotation>\n\t</annotation>')
        return parse_xml(self.source, file, ('annotation',), keeps_comments=True)

    def entries(self, img_id: Any) -> Sequence[Any]:
        return list(self._root(self.files.get(img_id)).iter('object'))

    def in_window(self, label: Label, window: Window, size: Any) -> Label:
        entry = deepcopy(label.entry)
        for part in entry.findall('part'):
            ends = [float(part.findtext(f'bndbox/{tag}') or 0) for tag in _ENDS]
            low, high = window.clamped(ends)
            if not (low < high).all():
                _remove(part)
        for element in entry.iter(etree.Element):  # Of parts, outlines and key points too.
            if (tag := re.fullmatch(r'([xy])(min|max|\d*)', element.tag)) and element.text:
                axis = 'xy'.index(tag[1])
                value = window.clamped([float(element.text)] * 2)[0, axis]
                _put_number(element.getparent(), element.tag, value)
        if label.share < 1:
            _put(entry, 'truncated', 1)
        return label._replace(entry=entry)

    def content(self, file: File | None, edit: Edit) -> bytes:
        root = self._root(file)
        if not file:
            about = edit.image.rpartition('/')[2], *edit.whole_size
            for path, value in zip(('filename', 'size/width', 'size/height'), about):
                if value:
                    _put(root, path, value)
        entries = list(root.iter('object'))
        for place, label in edit.changed.items():
            self._put_label(entries[place], label, place in edit.moved)
        for label in edit.added:
            entry = etree.Element('object') if label.entry is None else label.entry
            self._put_label(entry, label, True)
            if '\n' in (root.text or ''):
                etree.indent(entry, root.text.rpartition('\n')[2], level=1)
            _appended(root, entry)
        for place in edit.removed:
            _remove(entries[place])
        if not file:
            etree.indent(root, '\t')
        return self._encoded(root, file)

    def _put_label(self, entry: Any, label: Label, has_moved: bool) -> None:
        if self.is_rotated or entry.find('possibleresult') is not None:
            raise ValueError("of the XML formats, only PASCAL VOC's horizontal boxes are written")
        is_new = not len(entry)
        _put(entry, 'name', self.spelled(label.name))
        for tag, is_set in zip(_TAGS, label.marks):
            if is_set or (is_new and tag == 'difficult') or entry.find(tag) is not None:
                _put(entry, tag, int(is_set))
        if has_moved:
            self.check_box(label, may_be_turned=False)
            for tag, end in zip(_ENDS, label.box):
                _put_number(entry, f'bndbox/{tag}', end)

    def _encoded(self, root: Any, file: File | None) -> bytes:
        """With the declaration, the line ends and the encoding that the file had."""
        tree, source = root.getroottree(), self.source
        text = etree.tostring(tree, encoding='unicode')
        if not (file and source):
            encoding = source.encoding if source and not self.is_for_patches else 'utf-8'
            return f'{text}\n'.encode(encoding)
        data = source.data(file)
        is_declared = not source.named_encoding and re.match(
            rb'[^>]*encoding', data.replace(b'\0', b'')
        )
        encoding = tree.docinfo.encoding if is_declared else source.encoding
        before = data.decode(encoding)
        start = re.match(r'\ufeff?\s*(<\?xml[^>]*>\s*)?', before)
        text = text.replace('\n', '\r\n') if '\r\n' in before else text
        text = (start[0] if start else '') + text + before[len(before.rstrip()) :]
        return text.encode(encoding, 'xmlcharrefreplace')

    def new_set(self, edits: Mapping[str, Edit]) -> dict[str, bytes]:
        return {**super().new_set(edits), 'train.txt': ''.join(f'{s}\n' for s in edits).encode()}

    def data_set(self) -> dict[str, Any]:
        return {
            'type': 'XMLDataset',
            'ann_file': 'train.txt',
            'data_prefix': {'sub_data_root': ''},
            'img_subdir': 'images',
            'metainfo': {'classes': tuple(self.classes)},
        }
