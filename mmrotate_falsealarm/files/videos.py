"""Video files, through PyAV."""

from __future__ import annotations

import os
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator, NamedTuple

from ..messages import InputError
from .outputs import PathLike

VIDEO_SUFFIXES = ('.mp4', '.m4v', '.mov', '.avi', '.mkv', '.webm', '.mpg', '.mpeg')
# A playlist under one of these names could lead to other files or to an address.
_ONLY_LOCAL = {'format_whitelist': 'mov,avi,matroska,mpeg,mpegts', 'protocol_whitelist': 'none'}


class VideoFile(NamedTuple):
    path: PathLike
    size: tuple[int, int]  # As it is shown, and as OpenCV reads it.
    fps: float
    stamps: list[int]  # When each frame is shown.


@dataclass(frozen=True, eq=False)
class VideoFrame(os.PathLike):
    """Stands in for the path of an image."""

    video: VideoFile
    number: int  # From 0.

    def __fspath__(self) -> str:
        return os.fspath(self.video.path)

    def __str__(self) -> str:
        return self.__fspath__()

    def read(self) -> Any:
        """As a Pillow image."""
        stamp = self.video.stamps[self.number]
        for target in (stamp, min(self.video.stamps[0], 0)):  # Some files cannot seek exactly.
            with _opened(self.video.path) as (container, stream):
                container.seek(target, stream=stream)
                frames = (f for f in container.decode(stream) if _stamp(f) >= stamp)
                if (frame := next(frames, None)) and _stamp(frame) == stamp:
                    return _as_shown(frame)
        raise InputError(f'{self.video.path}: the frame {self.number} cannot be decoded')


def read_video(path: PathLike) -> VideoFile:
    """It decodes only one frame."""
    with _opened(path) as (container, stream):
        size, fps = _as_shown(next(container.decode(stream))).size, float(stream.average_rate or 0)
    with _opened(path) as (container, stream):
        packets = (p for p in container.demux(stream) if p.size and not getattr(p, 'is_discard', 0))
        return VideoFile(path, size, fps, sorted(map(_stamp, packets)))


def _stamp(part: Any) -> int:
    return part.dts if part.pts is None else part.pts


def _as_shown(frame: Any) -> Any:
    return frame.to_image().rotate(getattr(frame, 'rotation', 0), expand=True)


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, Any]]:
    try:
        import av
    except ImportError:
        raise InputError(
            "video files need PyAV: pip install 'mmrotate_falsealarm[video]'"
        ) from None
    try:
        with open(path, 'rb') as file, av.open(file, 'r', options=_ONLY_LOCAL) as container:
            yield container, container.streams.video[0]
    except Exception as error:  # FFmpeg raises many kinds for a damaged file.
        raise InputError(f'{path}: cannot be read as a video ({error!r})') from None
