"""Which detections and objects fit, and how well. ``tpfp.py`` turns that into outcomes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..compiled import run_all, thread_count
from ..data.columns import EVERY_CLASS, Boxes
from ..data.names import by_class
from ..data.properties import areas_of, centres_of, exact_rows, on_ground
from ..data.selection import as_scored
from ..data.sides import Dataset
from ..geometry import exact, masks, polygons, shapes
from ..geometry.pairs import (
    NOBODY,
    Pairs,
    Partners,
    best_overlaps,
    find_partners,
    places_in_group,
    rank,
)
from ..option_types import split_criterion
from ..options import Options
from ..tpfp import FP, NEITHER, TOLERANCE, counted_as
from .coco_rule import Match, Overlaps, match

POOR_IOU = 0.1  # From here on, a detection that fits nothing is still near an object.
_ROUNDING = 1e-12
_ON_EDGE = 1e-6  # Pixels.
# What is added to an IoU threshold. The devkit asks for more than the threshold, and pycocotools
# for at least as much, both without any tolerance.
_IOU_OFFSETS = {None: -TOLERANCE, 'dota': _ROUNDING, 'coco': -_ROUNDING}


class Candidates(NamedTuple):
    """The detections that may fit an object. All others are false alarms."""

    ranks: np.ndarray
    labels: np.ndarray
    overlaps: Overlaps


class Neighbours:
    """The detections in score order, and the objects near each, measured once.

    From here on a detection is known by its rank: 0 has the highest score.

    Attributes:
        objects: As they are scored.
        order: Where the detection of each rank is stored in ``data.detections``.
        score, label, image: Of each detection, by rank.
        excused, ignored: The objects that are ignored in the matching, and in the figures. Zones
            apply after the matching.
        pairs: Of any two classes, with their IoU.
    """

    def __init__(self, data: Dataset, options: Options) -> None:
        self.data, self.options = data, options
        self.objects, detections = as_scored(data.objects, data.detections), data.detections
        criteria = by_class('criterion', options.criterion, data.classes, 'iou')
        self._kinds, self._amounts = map(np.array, zip(*map(split_criterion, criteria)))
        self._looks_further = (self._kinds != 'iou') | (options.matching == 'coco')
        self.excused = self.objects.flags('ignored')
        self.ignored = self.excused | self.objects.flags('outside')
        self._is_exact = self.objects.has('polygon') or detections.has('polygon')
        # Where detections look further, any number of them may still lie on an ignored box.
        as_crowd = self.excused & self._of_objects(self._looks_further)
        self.crowd = self.objects.flags('crowd') | as_crowd

        # VOC counts both end pixels: the width is x2 - x1 + 1.
        self._boxes, objects = detections.coords, self.objects.coords
        if options.use_legacy_coordinate:
            one_pixel = np.array([0, 0, 1, 1])
            self._boxes, objects = self._boxes + one_pixel, objects + one_pixel
        starts = self.objects.starts(len(data.images))

        def ranked() -> list[np.ndarray]:
            order, columns = rank(detections.scores), (detections.scores, detections.label)
            return [order, *(column[order] for column in (*columns, detections.image))]

        def searched() -> tuple[polygons.Tree, Partners]:
            # A centroid may lie anywhere in its box, so the boxes of masks grow by the margin.
            grown = np.outer(self._margins(), [-1, -1, 1, 1]) if data.has_masks else None
            tree = polygons.build_tree(
                objects if grown is None else objects + grown, starts, self._margins()
            )
            return tree, find_partners(
                self._boxes, detections.image, tree, self._least_ious() * (not data.has_masks)
            )

        jobs: list[Any] = [ranked, searched]
        columns, (tree, partners) = run_all(jobs, thread_count(len(detections)))
        self.order, self.score, self.label, self.image = columns
        self._quads, self.object_areas = tree.quads, areas_of(self.objects, tree.areas)
        self.pairs = partners.ranked(self.order)
        if data.has_masks:  # The boxes have only found the neighbours.
            self.pairs = self._pairs_of_masks()
        elif self._is_exact:
            self.pairs = self._pairs_of_polygons()
        self._candidates: dict[float, Candidates] = {}

    def _pairs_of_masks(self) -> Pairs:
        """Less those whose boxes and areas show that they can be of no interest."""
        det, obj, _ = self.pairs
        a, b = self._boxes.take(self.order.take(det), 0).T, self.objects.coords.take(obj, 0).T
        width, height = (np.minimum(a[k + 2], b[k + 2]) - np.maximum(a[k], b[k]) for k in (0, 1))
        found, labelled = self.areas.take(det), self.object_areas.take(obj)
        most = np.minimum(width.clip(0) * height.clip(0), np.minimum(found, labelled))
        label = self.objects.label[obj]
        is_of_class = (self.label[det] == label) | (label == EVERY_CLASS)
        # A mask of another class matters only where it fits.
        fitting = min(*self.options.iou_thrs, *(self.options.class_iou_thrs or {}).values(), 1)
        least = np.where(is_of_class, self._least_ious()[obj], fitting - 2 * TOLERANCE)
        may_fit = most >= least * (found + labelled - most)
        may_lie_inside = (most >= found) & is_of_class
        det, obj, _ = self.pairs.take(
            may_fit | may_lie_inside | self._of_objects(self._kinds != 'iou')[obj]
        )
        sides = self.data.detections.masks, self.objects.masks
        return Pairs(det, obj, masks.ious(*sides, self.order[det], obj))

    def _pairs_of_polygons(self) -> Pairs:
        """With the IoU measured again wherever a box only stands for a polygon."""
        (det, obj, iou), sides = self.pairs, (self.data.detections, self.objects)
        stored, is_exact = (self.order[det], obj), np.zeros(len(det), bool)
        for boxes, paired in zip(sides, stored):
            is_exact |= np.bincount(exact_rows(boxes), minlength=len(boxes))[paired] > 0
        involved, places = np.empty(0, object), []
        for boxes, coords, paired in zip(sides, (self._boxes, self._quads), stored):
            rows, place = np.unique(paired[is_exact], return_inverse=True)
            places.append(place + len(involved))
            involved = np.append(involved, _polygons_of(boxes, coords, rows))
        if is_exact.any():
            both = self.areas[det[is_exact]], self.object_areas[obj[is_exact]]
            shared = exact.shared_areas(involved, *places).clip(0, np.minimum(*both))
            iou = iou.copy()
            iou[is_exact] = shared / np.maximum(sum(both) - shared, 1e-300)
        return Pairs(det, obj, iou)

    def _of_objects(self, of_classes: np.ndarray) -> np.ndarray:
        """Each object's value by its class. A region for every class gets the highest."""
        return np.append(of_classes, of_classes.max()).take(self.objects.label)

    def _margins(self) -> np.ndarray:
        """How far outside an object a detection's centre may lie and still be of interest."""
        margins = self._of_objects(np.where(self._kinds == 'distance', 2 * self._amounts, _ON_EDGE))
        if self.objects.has('stretch'):
            margins = margins * self.objects.get('stretch')
        if 'distance' in self._kinds and (detections := self.data.detections).has('polygon'):
            margins = margins + abs(self._exact_centres[0] - shapes.centres(detections.coords)).max(
                initial=0
            )
        return margins

    def _least_ious(self) -> np.ndarray:
        """For each object, the lowest IoU of interest. A share can be large at any IoU."""
        of_classes = (self.options.class_iou_thrs or {}).values()
        lowest = min(POOR_IOU, *self.options.iou_thrs, *of_classes)
        by_share = self.crowd | self._of_objects(self._kinds == 'cover')
        by_share[exact_rows(self.objects)] = True
        by_share |= self.data.detections.has('polygon')
        return np.where(by_share, 0, max(lowest - 2 * TOLERANCE, 0))

    # ---- Measures of each pair

    @cached_property
    def areas(self) -> np.ndarray:
        """Each detection's area, by rank."""
        return areas_of(replace(self.data.detections, coords=self._boxes)).take(self.order)

    @cached_property
    def ground_areas(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the detections and of the objects. They differ from the others only on a wide map."""
        stretch = self.data.detections.get('stretch')
        found = self.areas if stretch is None else self.areas / stretch.take(self.order) ** 2
        return found, on_ground(self.objects, self.object_areas, 2)

    @cached_property
    def _exact_centres(self) -> tuple[np.ndarray, np.ndarray]:
        return centres_of(self.data.detections), centres_of(self.objects)

    @cached_property
    def places(self) -> np.ndarray:
        """For each detection, how many of its image and class have a better rank."""
        return places_in_group(self.image, self.label)

    @cached_property
    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        """The class whose criterion applies to each pair, and whether the detection has it."""
        true, predicted = self.objects.label.take(self.pairs.obj), self.label.take(self.pairs.det)
        np.copyto(true, predicted, where=true == EVERY_CLASS)
        return true, true == predicted

    @property
    def same_class(self) -> np.ndarray:
        return self._classes[1]

    def _paired_boxes(self, rows: np.ndarray) -> np.ndarray:
        return self._boxes.take(self.order.take(self.pairs.det.take(rows)), axis=0)

    def _centres(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the detection and of the object of some pairs."""
        obj = self.pairs.obj.take(rows)
        if self.data.has_masks or self._is_exact:
            found, labelled = self._exact_centres
            return found[self.order.take(self.pairs.det.take(rows))], labelled[obj]
        return shapes.centres(self._paired_boxes(rows)), shapes.centres(self._quads).take(obj, 0)

    def _shares(self, rows: np.ndarray) -> np.ndarray:
        """The share of the detection's area that lies on the object. A point has 0 or 1."""
        iou, det = self.pairs.fit.take(rows), self.pairs.det.take(rows)
        is_plain = not (self.data.has_masks or self._is_exact)
        areas = shapes.areas(self._paired_boxes(rows)) if is_plain else self.areas.take(det)
        shared = iou * (areas + self.object_areas.take(self.pairs.obj.take(rows))) / (1 + iou)
        shares, flat = shared / np.maximum(areas, 1e-300), np.flatnonzero(areas == 0)
        if len(flat) and self.data.detections.has('point'):
            shares[flat] = self._holds(rows[flat], self._centres(rows[flat])[0])
        return shares

    def _holds(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        obj = self.pairs.obj.take(rows)
        if self.data.has_masks:
            return masks.holds(self.objects.masks[obj].tolist(), points)
        inside = polygons.holds(self._quads, obj, points, _ON_EDGE)
        if self.objects.has('polygon'):
            own = self.objects.get('polygon')[obj]
            places = exact.present(own)
            inside[places] = exact.holds(own[places], points[places])
        return inside

    def _measure(self, kind: str, rows: np.ndarray) -> np.ndarray:
        """How well some pairs fit under one kind of criterion. Higher is better."""
        if kind == 'cover':
            return self._shares(rows)
        points, centres = self._centres(rows)
        offsets = points - centres
        closeness = -np.sqrt(offsets[:, 0] ** 2 + offsets[:, 1] ** 2)
        if self.objects.has('stretch'):
            closeness /= self.objects.get('stretch').take(self.pairs.obj.take(rows))
        if kind == 'centre':
            closeness[~self._holds(rows, points)] = -np.inf
        if self.data.has_masks:  # An empty mask has no centroid.
            sizes = self.areas[self.pairs.det[rows]] * self.object_areas[self.pairs.obj[rows]]
            closeness[sizes == 0] = -np.inf
        return closeness

    @cached_property
    def fits(self) -> np.ndarray:
        """How well each pair fits under its criterion."""
        fits = self.pairs.fit
        for kind in sorted(set(self._kinds.tolist()) - {'iou'}):
            rows = np.flatnonzero((self._kinds == kind).take(self._classes[0]))
            fits = fits.copy()
            fits[rows] = self._measure(kind, rows)
        return fits

    def _least_fits(self, iou_thr: float) -> np.ndarray:
        """For each class, how well a pair must fit at one of ``iou_thrs``."""
        ious = by_class('class_iou_thrs', self.options.class_iou_thrs, self.data.classes, iou_thr)
        needed = {
            'iou': np.array(ious) + _IOU_OFFSETS[self.options.protocol],
            'centre': -np.finfo(float).max,  # Any distance will do, once the centre is inside.
            'distance': -self._amounts * (1 - 1e-9),  # "Less than", whatever the rounding.
            'cover': np.maximum(self._amounts - TOLERANCE, _ROUNDING),
        }
        return np.select([self._kinds == kind for kind in needed], list(needed.values()))

    def fitting(self, iou_thr: float) -> np.ndarray:
        """Which pairs fit, whatever the detection's class."""
        least = self._least_fits(iou_thr)
        return self.fits >= (least[0] if np.ptp(least) == 0 else least.take(self._classes[0]))

    def near(self) -> np.ndarray:
        """Which pairs are near enough that the detection was aimed at the object."""
        near = self.pairs.fit >= POOR_IOU - TOLERANCE
        if 'distance' in self._kinds:
            reach = np.where(self._kinds == 'distance', -2 * self._amounts, np.inf)
            near |= self.fits > reach.take(self._classes[0])
        rows = np.flatnonzero(~near)
        rows = rows[~self.objects.flags('crowd').take(self.pairs.obj.take(rows))]
        near[rows] = self._shares(rows) >= 1 - TOLERANCE  # It lies wholly inside.
        return near

    # ---- Outcomes

    @cached_property
    def _class_pairs(self) -> Pairs:
        """The pairs of one class that fit at some threshold, with a crowd measured by its share."""
        fits = self.fits
        if self.crowd.any():
            fits, kinds = fits.copy(), self._classes[0]
            on_crowd = self.same_class & self.crowd.take(self.pairs.obj)
            rows = np.flatnonzero(on_crowd & (self._kinds == 'iou').take(kinds))
            fits[rows] = self._shares(rows)
            on_crowd &= self.objects.flags('crowd').take(self.pairs.obj)
            rows = np.flatnonzero(on_crowd & (self._kinds == 'distance').take(kinds))
            fits[rows[np.isfinite(self._measure('centre', rows))]] = 0
        least = self._least_fits(min(self.options.iou_thrs)).min()
        return self.pairs._replace(fit=fits).take(self.same_class & (fits >= least))

    def candidates(self, iou_thr: float) -> Candidates:
        if iou_thr not in self._candidates:
            least = self._least_fits(iou_thr)
            ranks, pairs = renumbered(self._class_pairs.take(self._class_pairs.fit >= least.min()))
            single = pairs._replace(fit=np.where(self.crowd.take(pairs.obj), -np.inf, pairs.fit))
            labels = self.label.take(ranks)
            needs = least.take(labels), self._looks_further.take(labels)
            overlaps = Overlaps(pairs, *best_overlaps(single, len(ranks)), *needs)
            self._candidates[iou_thr] = Candidates(ranks, labels, overlaps)
        return self._candidates[iou_thr]

    def match(self, iou_thr: float) -> Match:
        ranks, _, overlaps = self.candidates(iou_thr)
        outcome, matched_gt = match(overlaps, self.excused, self.crowd)
        if self.options.ignore_duplicates:
            outcome[(outcome == FP) & (matched_gt != NOBODY)] = NEITHER
        count = len(self.order)
        of_all = Match(np.full(count, FP, np.int8), np.full(count, NOBODY, np.int32))
        of_all.outcome[ranks], of_all.matched_gt[ranks] = outcome, matched_gt
        if self.data.detections.has('outside'):
            of_all.outcome[self.are_outside(of_all.matched_gt)] = NEITHER
        return of_all

    def are_outside(self, matched_gt: np.ndarray, ranks: Any = slice(None)) -> np.ndarray:
        """Of the zones. A hit or a duplicate goes with its object, and any other by itself."""
        own = self.data.detections.flags('outside')[self.order[ranks]]
        return counted_as(matched_gt, own, self.objects.flags('outside'))


def _polygons_of(boxes: Boxes, coords: np.ndarray, rows: np.ndarray) -> np.ndarray:
    own = boxes.get('polygon')[rows] if boxes.has('polygon') else np.full(len(rows), None)
    are_boxes = np.setdiff1d(np.arange(len(rows)), exact.present(own), assume_unique=True)
    own[are_boxes] = exact.of_boxes(coords[rows[are_boxes]])
    return own


def renumbered(pairs: Pairs) -> tuple[np.ndarray, Pairs]:
    """The ranks of the detections that have a pair, and the pairs with those numbered from 0."""
    is_first = np.ones(len(pairs.det), bool)
    np.not_equal(pairs.det[1:], pairs.det[:-1], out=is_first[1:])
    numbers = np.cumsum(is_first, dtype=np.int32) - np.int32(1)
    return pairs.det.compress(is_first).astype(np.intp), pairs._replace(det=numbers)
