import sys

from safcar_mm.cli import main

sys.exit(main())
