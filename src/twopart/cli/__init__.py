"""The `twopart` command. Each command imports what it needs when it runs, so that help is quick."""

from twopart.cli.running import main, program

__all__ = ["main", "program"]
