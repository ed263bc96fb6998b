"""Files that appear whole or not at all, whenever the process stops."""

import errno
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from fewtrials.errors import FewtrialsError, InputError

FilePath: TypeAlias = str | os.PathLike[str]

# SQLite keeps this mark at bytes 68 to 71 of a study's header.
APPLICATION_ID = b"FEWT"


def replacing(path: FilePath) -> AbstractContextManager[Path]:
    """Yields a temporary path, and renames it over `path` if the block succeeds. Never replaces a study."""
    return _staged(as_path(path), _replace)


def creating(path: FilePath) -> AbstractContextManager[Path]:
    """As `replacing`, but refuses if `path` exists, even where another process has only just made it."""
    return _staged(as_path(path), _link)


def as_path(path: FilePath) -> Path:
    try:
        if os.fspath(path) and "\0" not in os.fspath(path):
            return Path(os.path.expanduser(path))
    except TypeError:
        pass
    raise InputError(f"A file's path is needed here, not {path!r}.")


def require_replaceable(path: Path) -> None:
    """Refuses where `replacing` would, short of a disk that fills in the meantime."""
    with _staged(path, lambda _, target: _refuse_protected(target)):
        pass


def is_study(path: Path) -> bool:
    """By its content, since a study may have any name."""
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID


def _refuse_study(path: Path) -> None:
    if is_study(path):
        raise FewtrialsError(f"{path} is a study, and a study is never overwritten. Choose another name.")


def refuse_read_only(path: Path) -> None:
    """A rename would ignore the file's own permissions, and so would root."""
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(errno.EACCES, "read-only")


@contextmanager
def explaining_writes(path: Path) -> Iterator[None]:
    """Turns the system's reasons for a failed write into a message with the remedy."""
    try:
        yield
    except OSError as error:
        raise FewtrialsError(f"Cannot write {path}: {_reason(error, path)}") from None


def _reason(error: OSError, path: Path) -> str:
    match error.errno:
        case errno.ENOENT | errno.ENOTDIR:
            return f"the folder {path.parent} does not exist. Create it, or choose another."
        case errno.EEXIST:
            return "it already exists. Choose another name, or delete it first."
        case errno.EISDIR:
            return "it is a folder. Name a file."
        case errno.ENOSPC | errno.EDQUOT | errno.EFBIG:
            return "the disk is full. The file is as it was; free some space and try again."
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return (
                "it or its folder is read-only, or another program holds it. The file is as it was; "
                "allow writing, or work on a copy."
            )
    return f"{error.strerror or error}."


@contextmanager
def _staged(path: Path, publish: Callable[[Path, Path], None]) -> Iterator[Path]:
    with explaining_writes(path):
        if path.exists() and not path.is_file():
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, "a folder")
            raise OSError("it is not an ordinary file")
        target = Path(os.path.realpath(path))  # a link keeps pointing at the new file
        # The suffix is kept because some writers choose their format by it.
        temporary = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix[:16]}")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            _flush(temporary, os.O_RDWR)
            publish(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
        with suppress(OSError):  # Windows and some network drives cannot flush a folder
            _flush(target.parent, os.O_RDONLY)


def _refuse_protected(target: Path) -> None:
    if target.exists():
        _refuse_study(target)
        refuse_read_only(target)


def _replace(temporary: Path, target: Path) -> None:
    _refuse_protected(target)
    if target.exists():
        shutil.copymode(target, temporary)
    os.replace(temporary, target)


def _link(temporary: Path, target: Path) -> None:
    try:
        os.link(temporary, target)
    except OSError:  # the name is taken, or the drive has no hard links: an exclusive create tells which
        target.touch(exist_ok=False)
        os.replace(temporary, target)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there, fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):  # some network drives do not have it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)
