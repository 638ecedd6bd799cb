"""Joining a test dump to the objects that its clip table names."""

from pathlib import Path

from safcar_mm.clips.clip_list import split_names
from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.problems import and_more
from safcar_mm.clips.splits.compositional import verb_noun_pairs
from safcar_mm.evaluation.dumps import Dump


def object_groupings(
    dump: Dump,
    clips_path: Path,
    train_path: Path | None = None,
    *,
    verb: str = 'label',
    noun: str = 'object',
) -> dict[str, list[tuple[str, ...]]]:
    """The ``groupings`` for `safcar_mm.evaluation.report.build_report`.

    Args:
        dump: The predictions.
        clips_path: A clip list that has every clip of the dump.
        train_path: The training clips, unless they are in ``clips_path``.
        verb: The column of verbs.
        noun: The column of objects.

    Returns:
        ``objects``, and ``pairs`` where the training clips are known. A clip
        is ``seen`` if all its verb-object pairs occur there, else ``unseen``.
    """
    listed = read_clips(clips_path)
    rows = {clip.id: row for row, clip in enumerate(listed)}
    if missing := [name for name in dump.clip_ids if name not in rows]:
        raise ValueError(
            f'{clips_path} does not list the clip {missing[0]!r}'
            f'{and_more(missing)} of the dump; give the list that was tested'
        )
    tested = listed.take([rows[name] for name in dump.clip_ids])
    groupings = {'objects': list(map(split_names, tested.column(noun)))}
    if train_path or 'train' in listed.splits:
        train = (read_clips(train_path) if train_path else listed).training()
        seen = set().union(*verb_noun_pairs(train, verb, noun))
        groupings['pairs'] = [
            ('seen' if pairs <= seen else 'unseen',) if pairs else ()
            for pairs in verb_noun_pairs(tested, verb, noun)
        ]
    return groupings
