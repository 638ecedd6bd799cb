#!/usr/bin/env python
"""The same as ``safcar-mm train``; takes MMAction2's flags."""

import sys

from safcar_mm.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
