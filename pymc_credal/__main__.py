"""``python -m pymc_credal``."""

import sys

from pymc_credal.cli import main

if __name__ == "__main__":
    sys.exit(main())
