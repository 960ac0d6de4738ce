"""Two papers, redone on simulated diaries. Run them from the root of the repository with `python -m`."""
