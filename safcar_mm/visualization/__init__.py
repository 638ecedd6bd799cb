"""Drawing. Every function takes RGB frames and returns a new one."""

from safcar_mm.visualization.attention import (
    draw_attention_strip,
    draw_heat_map,
)
from safcar_mm.visualization.boxes import draw_boxes, draw_video, track_colour
from safcar_mm.visualization.layout import (
    add_caption,
    contact_sheet,
    enlarge,
    write_image,
)

__all__ = [
    'add_caption',
    'contact_sheet',
    'draw_attention_strip',
    'draw_boxes',
    'draw_heat_map',
    'draw_video',
    'enlarge',
    'track_colour',
    'write_image',
]
