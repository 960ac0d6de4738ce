import sys

from twopart.cli import program

sys.exit(program())
