"""`python -m sbxrun` is the sbxrun program that came with the package."""

import os
import signal
import sys

from ._launch import binary_path
from ._result import SbxrunError


def main() -> None:
    # Python ignores these two, and exec would hand that on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(binary_path(), ["sbxrun", *sys.argv[1:]])
    except (OSError, SbxrunError) as error:
        print(f"sbxrun: {error}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
