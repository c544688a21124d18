"""Joins a commit that was fetched from another host to this host's history."""

from pathlib import PurePosixPath

from counsel.features.team.memory import layout
from counsel.features.team.memory.merging import Side, merge
from counsel.features.team.memory.repository import PLAIN_FILE, Blob, Repository
from counsel.features.team.memory.store import HOUSEKEEPER

Tree = dict[str, Blob]


def join(repository: Repository, fetched: str) -> None:
    """Afterwards the files and the history hold all that `fetched` does, and all that they held before."""
    with repository.writing():
        head = repository.head()
        base = repository.common_ancestor(head, fetched)
        if base == fetched:
            return
        if base == head:
            repository.move_to(fetched)
            return
        old = repository.tree(base) if base else {}
        mine, other = repository.tree(head), repository.tree(fetched)
        differing = {
            file for file in {*mine, *other, *old} if not old.get(file) == mine.get(file) == other.get(file)
        }
        markdown = {file for file in differing if _is_merged_by_entry(file, old, mine, other)}
        tree = {file: blob for file, blob in mine.items() if file not in differing}
        for file in differing - markdown:
            tree |= _kept_whole(file, old.get(file), mine.get(file), other.get(file))

        def contents(side: Tree) -> dict[str, str]:
            return {file: layout.decode(repository.read(side.get(file))) for file in markdown}

        ours = Side(contents(mine), repository.entries_named(head, but=fetched))
        theirs = Side(contents(other), repository.entries_named(fetched, but=head))
        for file, content in merge(Side(contents(old)), ours, theirs).items():
            if content.strip():
                tree[file] = repository.store(content)
        summary = "Merge with the remote"
        repository.move_to(repository.record_merge(tree, (head, fetched), HOUSEKEEPER, summary))


def _is_merged_by_entry(file: str, *trees: Tree) -> bool:
    modes = {tree[file].mode for tree in trees if file in tree}
    return layout.is_markdown(file) and modes <= {PLAIN_FILE, "100755"}


def _kept_whole(file: str, old: Blob | None, mine: Blob | None, other: Blob | None) -> Tree:
    """A file that is not Markdown, such as a picture. If both hosts changed it, both versions stay."""
    if old in (mine, other) or mine == other or not (mine and other):
        newer = other if mine == old else mine if other == old else mine or other
        return {file: newer} if newer else {}
    path = PurePosixPath(file)
    return {file: other, str(path.with_stem(f"{path.stem}-{mine.id[:10]}")): mine}
