import sys

from twopart.cli import main

sys.exit(main())
