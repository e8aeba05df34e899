import sys

from kdesample._cli import main

sys.exit(main())
