"""What the columns of the kernel's two tables hold.

A row of `data` is a *cell*: one subject's occasions that have the same covariates and, where amounts are
intervals, the same amount. A row of `work` holds what the kernel knows about that cell at the current node.
"""

from twopart.limits import MAX_EFFECTS

# Data of an occurrence cell: how many occasions had an amount, and how many had none.
YES, NO = 0, 1

# Data of an amount cell, on the scale of the amount's predictor. The first five describe the *working model*,
# CENTRE ~ Normal(location, exp(scale) + BLUR). It places the nodes, and is exact for a plain normal amount.
COUNT, CENTRE, BLUR, SPREAD, LOG_JACOBIAN = 0, 1, 2, 3, 4
# Rounded amounts add the bounds of all their intervals together, then (low, high, weight) for each interval.
LOWEST, HIGHEST, INTERVALS = 5, 6, 7
UNBOUNDED = -1e30

# Work that a link or a family reads (the predictors) and writes (the rest).
LOCATION, SCALE = 0, 1
DERIVATIVE = 2  # + LOCATION or SCALE
VALUE = 4
# Minus the second derivative by location; for an amount, in units of the working model's precision.
CURVATURE = 5
PREPARED = 6  # three columns that a family derives from the scale, to use at every location

# The working model at the current scale; SHARE is the part of its variance that is not BLUR.
PRECISION, SHARE, LOG_VARIANCE = 9, 10, 11
# The quadratic that touches the cell's log density at the subject's mode.
TOUCH, TOUCH_VALUE, TOUCH_SLOPE, TOUCH_CURVATURE = 12, 13, 14, 15
FIXED, FIXED_GRADIENT = 16, 18  # + LOCATION or SCALE
BASE, BASE_GRADIENT = 20, 21

# One column for each effect: its loading, and what one unit of each independent normal u adds to a predictor.
LOADING = 22
ON_U = LOADING + MAX_EFFECTS  # + MAX_EFFECTS for the scale
ON_U_GRADIENT = ON_U + 2 * MAX_EFFECTS
ALONG = ON_U_GRADIENT + 2 * MAX_EFFECTS
ALONG_GRADIENT = ALONG + MAX_EFFECTS
WORK_COLUMNS = (ALONG_GRADIENT + MAX_EFFECTS) | 1  # an odd length spreads rows over the cache's sets
