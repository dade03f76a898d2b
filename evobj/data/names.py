"""Names for scans' results that never collide."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path


def unique_names(paths: Iterable[str | Path]) -> list[str]:
    """Name each path by its stem, lengthened only where stems collide.

    `a/room.ply` and `b/room.ply` become `a_room` and `b_room`; `room.ply` and `room.las` in one folder become
    `room_ply` and `room_las`. Names differ in more than letter case, as Windows and macOS need.
    """
    files = [Path(os.path.abspath(path)) for path in paths]
    groups = defaultdict(list)
    for index, file in enumerate(files):
        groups[_key(file.stem)].append(index)
    names = [file.stem for file in files]
    taken = {key for key, group in groups.items() if len(group) == 1}
    for group in (group for group in groups.values() if len(group) > 1):
        folders = Counter(files[i].parent for i in group)
        depth = 0
        while depth < max(len(f.parts) for f in folders) and len({_tail(f, depth) for f in folders}) < len(folders):
            depth += 1
        for i in group:
            file = files[i]
            suffix = [file.suffix[1:]] if folders[file.parent] > 1 else []
            names[i] = base = "_".join([*_tail(file.parent, depth), file.stem, *suffix])
            copy = 1
            while _key(names[i]) in taken:
                names[i] = f"{base}_{(copy := copy + 1)}"
            taken.add(_key(names[i]))
    return names


def _tail(folder: Path, depth: int) -> tuple[str, ...]:
    """The last `depth` folder names, without the drive or root."""
    return folder.parts[1:][-depth:] if depth else ()


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
