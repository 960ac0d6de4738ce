"""What the columns of the kernel's two tables hold.

A row of `data` is a *cell*: one subject's occasions that have the same covariates and, where amounts are
intervals, the same amount. A row of `work` holds what the kernel knows about that cell at the current node.
"""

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
# Counted from `Pack.tails`: how many of a cell's amounts are known only to lie beyond a bound (all or none);
# that bound; and 1 if they are above it, or −1 if below.
CENSORED, BOUND, SIDE = 0, 1, 2
# Counted from `Pack.wrapping`, in a coupled model. After a link's YES and NO come how many of the cell's rows are zeros
# that an amount may explain; 1 if its predictor is that of the overall mean; and the family's `lift`.
HIDDEN, MARGINAL, LIFT = 2, 3, 4

# Work that a link or a family reads (the predictors) and writes (the rest).
# The third is a family's shape, the inertia, or in a coupled model the occurrence.
LOCATION, SCALE, THIRD = 0, 1, 2
SHAPE = INERTIA = THIRD
PREDICTORS = 3
DERIVATIVE = 3  # + a predictor
VALUE = 6
# For placing points: about minus an amount's second derivative by location, in units of the working model's precision.
CURVATURE = 7
PREPARED = 8  # three columns that a family derives from the scale, to use at every location

# Second derivatives by each pair of predictors: (location, location), (scale, location), (scale, scale) and so on.
SECOND, PAIRS = 11, 6
# The working model at the current scale; SHARE is the part of its variance that is not BLUR.
PRECISION, SHARE, LOG_VARIANCE = 17, 18, 19
# The quadratic that touches the cell's log density at the subject's mode.
TOUCH, TOUCH_VALUE, TOUCH_SLOPE, TOUCH_CURVATURE = 20, 21, 22, 23
# An occurrence cell's: under the nested product, and under scattered points.
BASE, BASE_GRADIENT, MEAN_SECOND = 24, 25, 25
# + a predictor: its regression alone, and with the effects of an outer level added.
REGRESSION, FIXED = 26, 29
# + the location or the scale: how hard the cell holds that predictor, at the subject's mode.
STIFFNESS = 32
# + a predictor: the posterior mean of the derivative by it.
FIXED_GRADIENT = 34
# Added to a gradient's column, this gives that of its sum over the points of an outer level.
SUMMED = 3

# The rest recur every STRIDE columns, once for each effect or each independent normal u.
LOADING = FIXED_GRADIENT + 2 * SUMMED
ON_U = LOADING + 1  # + a predictor: what one unit of u adds to it
ON_U_GRADIENT = ON_U + PREDICTORS  # + a predictor
PULL = ON_U_GRADIENT + 2 * SUMMED  # + a predictor: about what one unit of u takes from the derivative by it
ALONG, ALONG_GRADIENT = PULL + 1, PULL + 2  # of an occurrence cell
# Under a `Wrapper`: ON_U of the location and the scale that the family sees, and the LOADING on that location.
NET_ON_U, NET_LOADING = PULL + PREDICTORS, PULL + PREDICTORS + 2
STRIDE = 17

# With inertia, an amount has five inputs: its own predictors, and the location and scale of the cell before it. Its
# LOCATION and SCALE above, and the derivatives by them, are then those given the last amount. These columns come first,
# and a coupling uses them in its own way.
WRAPPER_COLUMNS, INPUTS = 52, 5
INPUT = -WRAPPER_COLUMNS
OWN_SCALE, CORRELATION, LAST_LOCATION, LAST_SCALE = 1, 2, 3, 4
# Counted from INPUT: what is added to the location and to the scale, and how much of the last deviation is kept.
# With an input's number added, each gives its derivative by that input.
SHIFT, SHRINK, KEPT, FORM_COLUMNS = 5, 10, 15, 20
CORRELATION_SLOPE, CORRELATION_CURVE = INPUT + FORM_COLUMNS, INPUT + FORM_COLUMNS + 1  # by the inertia
TOTAL = CORRELATION_CURVE + 1  # + a predictor: the derivative by it, of this cell's log density and of the next one's
LAST_TOUCH, NET_FIXED = TOTAL + PREDICTORS, TOTAL + PREDICTORS + 1
AT_MODE = NET_FIXED + 1  # + an input, and + INPUTS for the scale: the derivative of the location by it
SECOND_BY_INPUTS = AT_MODE + 2 * INPUTS
UNSEEN_SHARE = AT_MODE  # of a coupled zero's chance, that it is an amount


def work_columns(effects: int, wrapped: bool) -> int:
    # An odd length spreads rows over the cache's sets.
    return (WRAPPER_COLUMNS * wrapped + LOADING + STRIDE * effects) | 1
