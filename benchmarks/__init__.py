"""twopart beside glmmTMB and PyMC, on the same data and machine."""
