# Python's objects in R. Each holds its whole state, so it can be saved, or sent to another process.

new_object <- function(key, state = raw(), classes = "module") {
  structure(list(key), state = state, class = paste0("twopart_", c(classes, "object")))
}

tp <- new_object("twopart")
for_generics <- new_object("twopart.api.for_r.generics")

`$.twopart_object` <- function(x, name) ask(x, name)

`[[.twopart_object` <- function(x, i, ...) {
  if (!is.character(i)) return(NextMethod())
  if ("__getitem__" %in% ask(x, "__dir__", list())) ask(x, "__getitem__", list(i)) else ask(x, i)
}

.DollarNames.twopart_object <- function(x, pattern = "") {
  grep(pattern, grep("^_", ask(x, "__dir__", list()), value = TRUE, invert = TRUE), value = TRUE)
}

as_function <- function(owner, name, parameters) {
  method <- function(...) {
    arguments <- list(...)
    unnamed <- length(arguments) - sum(nzchar(names(arguments)))
    # Without a seed of its own, a call follows set.seed().
    if (unnamed <= parameters$before_seed && is.null(arguments[["seed"]])) {
      arguments$seed <- sample.int(.Machine$integer.max, 1)
    }
    value <- ask(owner, name, arguments)
    if (is.null(value)) invisible() else value
  }
  structure(method, parameters = as.character(parameters$names))
}

format.twopart_object <- function(x, ...) ask(x, "__str__", list())

print.twopart_object <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

print.twopart_Result <- function(x, ...) {
  print(summary(x))
  invisible(x)
}

print.twopart_summary <- function(x, ...) {
  writeLines(x)
  invisible(x)
}

plot.twopart_Figure <- function(x, ...) {
  file <- tempfile(fileext = ".png")
  on.exit(unlink(file))
  x$savefig(file, dpi = 200)
  image <- png::readPNG(file, native = TRUE)
  old <- graphics::par(mar = rep(0, 4))
  on.exit(graphics::par(old), add = TRUE)
  graphics::plot.new()
  graphics::plot.window(c(0, ncol(image)), c(0, nrow(image)), xaxs = "i", yaxs = "i", asp = 1)
  graphics::rasterImage(image, 0, 0, ncol(image), nrow(image))
  invisible(x)
}

print.twopart_Figure <- function(x, ...) plot(x)
