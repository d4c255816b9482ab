"""Whether a file system has the locks that a database needs."""

import errno
import sys
import tempfile
from pathlib import Path


def lacks_locks(folder: Path) -> bool:
    """It tries a file of its own, since closing another would drop this process's locks on that."""
    if sys.platform != "win32":
        import fcntl

        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    return False
