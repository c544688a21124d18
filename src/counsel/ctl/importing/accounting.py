"""Names every file and setting that the import has neither taken nor explained."""

import os
from collections.abc import Iterator
from pathlib import Path

from counsel.ctl.importing.plan import Plan
from counsel.ctl.importing.settings import unread


def unaccounted(plan: Plan) -> Iterator[str]:
    for file, settings in plan.settings.items():
        if keys := list(unread(settings)):
            yield f"These settings in {plan.shown(file)}: {', '.join(keys)}"
    touched = {parent for path in (*plan.seen, *plan.roots) for parent in path.parents} | {*plan.roots}
    for root in plan.roots:
        is_inner = any(other in root.parents for other in plan.roots)
        if not is_inner and (paths := list(_unseen(root, plan.seen, touched))):
            yield f"These files in {root}: " + ", ".join(path.removeprefix(f"{root}/") for path in paths)


def _unseen(folder: Path, seen: set[Path], touched: set[Path]) -> Iterator[str]:
    """A folder from which nothing was taken is named as a whole."""
    for name in sorted(os.listdir(folder)):
        if (path := folder / name) in seen:
            continue
        if path.is_symlink() or not path.is_dir():
            yield str(path)
        elif path in touched:
            yield from _unseen(path, seen, touched)
        else:
            yield f"{path}/"
