#!/usr/bin/env python
"""The same as ``safcar-mm test``; takes MMAction2's flags."""

import sys

from safcar_mm.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
