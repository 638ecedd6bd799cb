"""Reading and writing video, as RGB ``uint8`` frames numbered from 0."""

from .base import Frame, Video
from .finder import VideoFinder, open_video, videos_at
from .writer import write_video

__all__ = [
    'Frame',
    'Video',
    'VideoFinder',
    'open_video',
    'videos_at',
    'write_video',
]
