import sys

from hsprobe.cli import main

sys.exit(main())
