"""Writing a file so that a crash leaves either all of the old or all of the new."""

import errno
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Durably replace `path`. The file is readable only by its owner."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            sync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    sync_folder(path.parent)


def write_once(path: Path, content: bytes) -> None:
    """Durably create `path`, unless it is there. Of two processes that try, one prevails."""
    if not path.exists():
        write_atomically(draft := path.with_name(f".{path.name}.{os.getpid()}"), content)
        with suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
        sync_folder(path.parent)


def sync(descriptor: int) -> None:
    """Flush a file to the drive. On macOS, `fsync` alone leaves the data in the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL):  # as on a network's disk
                raise


def sync_folder(folder: Path) -> None:
    if os.name != "posix":  # only POSIX can open a folder, and only it needs to
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)
