# Some features through R, with the arguments that `features.py` gives. Prints their wall seconds as JSON.
given <- as.list(setNames(commandArgs(TRUE), c("file", "formula", "scale", "binary", "large")))
seconds <- list()
timed <- function(name, code) {
  seconds[[paste("R:", name)]] <<- system.time(value <- code)[["elapsed"]]
  invisible(value)
}

library(twopart)
data <- read.csv(given$file)
fit_to <- \(...) twopart(as.formula(given$formula), data, scale = as.formula(given$scale), ...)
timed("first fit, with Python's start", fit_to())
fit <- timed("fit", fit_to())
timed("summary, coef, confint", list(capture.output(summary(fit)), coef(fit), confint(fit)))
timed("first margins, with calibration", fit$margins(by = given$binary))
timed("predict", predict(fit, data))
timed("ranef", ranef(fit))
timed("residuals", residuals(fit))
timed("check", fit$check())
file <- tempfile()
timed("saveRDS, readRDS", {
  saveRDS(fit, file)
  coef(readRDS(file))
})
if (!as.logical(given$large)) timed("bootstrap, 100 fits", fit$bootstrap(100, seed = 1))
cat(jsonlite::toJSON(seconds, auto_unbox = TRUE), "\n")
