"""Writing labels and detections in the formats of other programs."""
