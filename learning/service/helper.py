"""The helper process: one on a host, which keeps the linkers loaded until it has been idle for a while."""

import os
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import django
from filelock import FileLock, Timeout

from learning.service.messages import LOCK_FILE

NICENESS = 5  # workers' requests come first


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, whose end ends this
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(NICENESS)
    # The socket's folder is private. It is not in the data folder, as a socket's path must be short.
    with (
        suppress(Timeout),
        FileLock(LOCK_FILE, 0),
        tempfile.TemporaryDirectory() as folder,
    ):
        django.setup()
        from learning.service.answering import serve

        serve(Path(folder, "linker"))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        main()
    except SystemExit:
        os._exit(0)  # threads may be in the middle of torch, which aborts if the interpreter is torn down
