"""Box tracks: the record, the store and the file formats."""

from safcar_mm.tracks.record import BoxTracks
from safcar_mm.tracks.store import TrackStore

__all__ = ['BoxTracks', 'TrackStore']
