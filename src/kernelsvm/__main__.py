"""``python -m kernelsvm``."""

import sys

from kernelsvm._cli import main

if __name__ == "__main__":
    sys.exit(main())
