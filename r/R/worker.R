# The Python process. It runs beside R, because many builds of Python 3.15 lack the library that embedding needs.

# By R's process id, so that a fork starts its own and leaves its parent's alone.
workers <- new.env()

worker <- function() {
  key <- as.character(Sys.getpid())
  if (is.null(workers[[key]]) || !workers[[key]]$process$is_alive()) workers[[key]] <- keeping_seed(find_worker())
  workers[[key]]
}

keeping_seed <- function(code) {
  seed <- get0(".Random.seed", globalenv(), inherits = FALSE)
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv()))
  code
}

# A worker, or the reason why this Python gives none.
start_worker <- function(python) {
  force(python)
  progress <- Sys.getenv("TWOPART_PROGRESS", as.character(as.integer(interactive())))
  process <- tryCatch(
    processx::process$new(
      python, c("-P", "-m", "twopart.api.for_r"),
      stdin = "|", stdout = "|", stderr = "|", encoding = "UTF-8",
      env = c("current", PYTHONIOENCODING = "utf-8", TWOPART_PROGRESS = progress)
    ),
    error = \(error) NULL
  )
  if (is.null(process)) return("it does not run")
  printed <- ""
  version <- next_line(process, \(text) printed <<- paste0(printed, text))
  if (identical(version, unname(getNamespaceVersion("twopart")))) return(list(process = process, python = python))
  process$kill()
  if (!is.null(version)) return(paste("it has twopart", version))
  if (grepl("No module named '?twopart|Unknown option: -P", printed)) "it is not installed" else last_lines(printed, 1)
}

# NULL if the process ends first.
next_line <- function(process, show) {
  repeat {
    ended <- !process$is_alive()
    process$poll_io(200)
    if (nzchar(text <- process$read_error())) show(text)
    if (length(line <- process$read_output_lines(1))) return(line)
    if (ended) return(NULL)
  }
}

last_lines <- function(text, count) paste(utils::tail(strsplit(text, "\r?\n")[[1]], count), collapse = "\n")

fail <- function(..., class = NULL) stop(errorCondition(paste0(...), class = c(class, "twopart_error")))

refuse <- function(...) fail(..., class = "twopart_input_error")

# Read an attribute; or, given arguments, call it.
ask <- function(owner, name, arguments = NULL, states = FALSE) {
  force(owner)
  force(arguments)
  dir.create(folder <- tempfile("twopart", tempdir(check = TRUE)))
  on.exit(unlink(folder, recursive = TRUE))
  words <- file.path(folder, "message.json")
  numbers <- file.path(folder, "message.bin")
  request <- with_file(numbers, "wb", \(stream) encode_request(owner, name, arguments, stream, states))
  jsonlite::write_json(request, words, auto_unbox = TRUE, null = "null", digits = NA)
  exchange(folder)

  reply <- jsonlite::read_json(words)
  if (isTRUE(reply$forgotten)) {
    if (states) fail("This object is damaged: it has lost its contents.")
    return(ask(owner, name, arguments, states = TRUE))
  }
  for (text in reply$warnings) warning(text, call. = FALSE)
  if (!is.null(reply$error)) {
    fail(reply$error, class = switch(reply$kind, InputError = "twopart_input_error", FitError = "twopart_fit_error"))
  }
  if (!is.null(reply$parameters)) return(as_function(owner, name, reply$parameters))
  with_file(numbers, "rb", \(stream) decode(reply$value, stream))
}

exchange <- function(folder) {
  process <- worker()$process
  done <- NULL
  # After an interrupt, its late reply would be taken for the next one. No object is lost with it.
  on.exit(if (is.null(done)) process$kill())
  process$write_input(paste0(jsonlite::toJSON(enc2utf8(folder), auto_unbox = TRUE), "\n"))
  done <- next_line(process, \(text) cat(text, file = stderr()))
  if (is.null(done)) {
    fail("Python stopped with status ", process$get_exit_status(), ", perhaps for lack of memory. Try again.")
  }
}

with_file <- function(path, mode, use) {
  stream <- file(path, mode, raw = TRUE)
  on.exit(close(stream))
  use(stream)
}
