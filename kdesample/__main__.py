import sys

from kdesample._cli import program

sys.exit(program())
