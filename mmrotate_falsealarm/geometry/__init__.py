"""Boxes as shapes: their measures, exact IoU, the search for neighbours, and NMS."""
