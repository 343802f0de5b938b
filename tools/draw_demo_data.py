"""Draw a small aerial-looking data set in DOTA's format: planes, ships and vehicles on a coast."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 128
_FINE = 3  # Drawn this much larger, then shrunk, for soft edges.

# Outlines within the box from (-1, -1) to (1, 1), as the upper half from the nose back.
_PLANE = [
    1,
    0.8 + 0.13j,
    0.25 + 0.15j,
    -0.25 + 1j,
    -0.45 + 1j,
    -0.2 + 0.15j,
    -0.7 + 0.1j,
    -1 + 0.45j,
]
_SHIP = [1, 0.8 + 0.6j, 0.45 + 1j, -0.9 + 1j, -1 + 0.7j]
_BLOCK = [1 + 1j, -1 + 1j]
_KINDS = {  # outline, range of lengths, width over length
    'plane': (_PLANE, (22, 34), 0.85),
    'ship': (_SHIP, (22, 42), 0.32),
    'vehicle': (_BLOCK, (13, 19), 0.5),
}


def _placed(half: list, centre: complex, length: float, width: float, turn: complex) -> np.ndarray:
    points = np.concatenate([half, np.conj(half)[::-1]])
    return centre + turn * (points.real * length + 1j * points.imag * width) / 2


def _fill(draw: ImageDraw.ImageDraw, points: np.ndarray, colour: np.ndarray) -> None:
    xy = [(point.real * _FINE, point.imag * _FINE) for point in points]
    draw.polygon(xy, tuple(np.clip(colour, 0, 255).astype(int).tolist()))


def _texture(rng: np.random.Generator, cells: int) -> np.ndarray:
    coarse = Image.fromarray(rng.normal(size=(cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((SIZE * _FINE,) * 2, Image.Resampling.BICUBIC))


def draw_image(rng: np.random.Generator) -> tuple[Image.Image, list[str]]:
    """One image and its label rows."""
    ys, xs = np.mgrid[-1 : 1 : SIZE * _FINE * 1j, -1 : 1 : SIZE * _FINE * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    height = xs * np.cos(angle) + ys * np.sin(angle) + rng.normal(0.1, 0.5) + 0.1 * _texture(rng, 5)
    land = np.array([112, 118, 92]) + _texture(rng, 7)[..., None] * [14, 9, 11]
    sea = np.array([34, 68, 92]) + _texture(rng, 24)[..., None] * 3
    ground = np.where((height > 0)[..., None], land, sea)
    ground[(height > 0) & (height < 0.07)] = 170, 160, 130
    image = Image.fromarray(ground.clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(image)

    rows: list[str] = []
    taken: list[tuple[complex, float]] = []
    for _ in range(rng.integers(0, 12)):
        centre = complex(*rng.uniform(16, SIZE - 16, 2))
        ashore = height[int(centre.imag * _FINE), int(centre.real * _FINE)] > 0
        name = str(rng.choice(['plane', 'vehicle'])) if ashore else 'ship'
        outline, lengths, aspect = _KINDS[name]
        length, turn = rng.uniform(*lengths), np.exp(1j * rng.uniform(0, 2 * np.pi))
        if any(abs(centre - other) < (length + size) / 2 for other, size in taken):
            continue
        taken.append((centre, length))
        width, grey = length * aspect, np.full(3, rng.uniform(120, 235))
        if rng.random() < 0.2:  # A shed or a raft: unlabelled, to tempt the model.
            shed = _placed(_BLOCK, centre, length * 0.7, length * rng.uniform(0.3, 0.6), turn)
            _fill(draw, shed, grey * [0.9, 0.8, 0.7])
            continue
        paint = rng.uniform(50, 230, 3) if name == 'vehicle' else grey
        _fill(draw, _placed(outline, centre + 1 + 1j, length, width, turn), np.array([30, 40, 45]))
        _fill(draw, _placed(outline, centre, length, width, turn), paint)
        if name != 'plane':  # A cabin or a windscreen.
            cabin = _placed(_BLOCK, centre - turn * length / 5, length / 5, width * 0.7, turn)
            _fill(draw, cabin, paint * 0.45)
        box = _placed(_BLOCK, centre, length, width, turn)
        rows.append(' '.join(f'{p.real:.1f} {p.imag:.1f}' for p in box) + f' {name} 0\n')

    soft = np.asarray(image.filter(ImageFilter.GaussianBlur(1.2)).reduce(_FINE))
    haze = (1 / (1 + np.exp(3 - 1.5 * _texture(rng, 3))))[::_FINE, ::_FINE, None]
    noisy = soft * (1 - haze) + 225 * haze + rng.normal(0, 3, soft.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), rows


def draw_split(folder: Path, images: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for name in ('images', 'labelTxt'):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(images):
        image, rows = draw_image(rng)
        image.save(folder / 'images' / f'P{number:04}.png')
        (folder / 'labelTxt' / f'P{number:04}.txt').write_text(''.join(rows))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path, help='gets a train and a val folder')
    root = parser.parse_args().folder
    draw_split(root / 'train', 640, seed=0)
    draw_split(root / 'val', 200, seed=1)
