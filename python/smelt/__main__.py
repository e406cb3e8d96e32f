"""Starts the `smelt` command that the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these, and the command would inherit that.
    for ignored in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored, signal.SIG_DFL)
    command = str(Path(__file__).parent / "bin" / "smelt")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
