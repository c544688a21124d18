"""Git checkouts for tests."""

import os
import stat
import subprocess


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def checkout(folder, files, *options):
    """With these files in its one commit."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    git(folder, "init", "--initial-branch=main", *options)
    git(folder, "add", "--all")
    git(folder, "commit", "-m", "Begin")
    return folder


def contents(folder):
    """Each file and link outside .git, with its mode."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {
        str(path.relative_to(folder)): (
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
            stat.S_IMODE(path.lstat().st_mode),
        )
        for path in paths
        if path.is_symlink() or path.is_file()
    }
