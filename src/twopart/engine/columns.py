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
# A count has no SPREAD, and keeps its value there.
TALLY = SPREAD
# Rounded amounts add the bounds of all their intervals together; those intervals' moments E[(CENTRE − t)ᵏ] / k!
# from k = 2 to LAST_MOMENT; and then (low, high, weight) for each interval.
LOWEST, HIGHEST, MOMENTS, LAST_MOMENT = 5, 6, 7, 8
INTERVALS = MOMENTS + LAST_MOMENT - 1
UNBOUNDED = -1e30

# Work that a link or a family reads (the predictors) and writes (the rest).
LOCATION, SCALE, SHAPE = 0, 1, 2
PREDICTORS = 3
DERIVATIVE = 3  # + a predictor
VALUE = 6
# Minus the second derivative by location; for an amount, in units of the working model's precision.
CURVATURE = 7
PREPARED = 8  # three columns that a family derives from the scale, to use at every location

# The working model at the current scale; SHARE is the part of its variance that is not BLUR.
PRECISION, SHARE, LOG_VARIANCE = 11, 12, 13
# The quadratic that touches the cell's log density at the subject's mode.
TOUCH, TOUCH_VALUE, TOUCH_SLOPE, TOUCH_CURVATURE = 14, 15, 16, 17
BASE, BASE_GRADIENT = 18, 19
# + a predictor: its regression alone, and with the effects of an outer level added.
REGRESSION, FIXED = 20, 23

# One column for each effect: its loading, and what one unit of each independent normal u adds to a predictor.
LOADING = FIXED + PREDICTORS
ON_U = LOADING + MAX_EFFECTS  # + MAX_EFFECTS for the scale
ALONG = ON_U + 2 * MAX_EFFECTS
ALONG_GRADIENT = ALONG + MAX_EFFECTS
FIXED_GRADIENT = ALONG_GRADIENT + MAX_EFFECTS
ON_U_GRADIENT = FIXED_GRADIENT + PREDICTORS
# Added to a gradient's column, this gives that of its sum over the nodes of an outer level.
SUMMED = PREDICTORS + 2 * MAX_EFFECTS
WORK_COLUMNS = (FIXED_GRADIENT + 2 * SUMMED) | 1  # an odd length spreads rows over the cache's sets
