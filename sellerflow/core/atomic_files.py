"""Replace a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which then replaces `path` and keeps its mode and owner. A new file gets mode 600."""
    target = path.resolve()
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    temporary = Path(name)
    try:
        yield temporary
        os.fsync(handle)
        if target.exists():
            with suppress(PermissionError):
                os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        os.close(handle)
        temporary.unlink(missing_ok=True)
