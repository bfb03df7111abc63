# Reads requests as lines of JSON. Times each one's code on the columns in its folder, as `d`.
timed <- function(request) {
  files <- list.files(request$folder, full.names = TRUE)
  d <- lapply(files, function(file) {
    whole <- endsWith(file, ".i")
    readBin(file, if (whole) "integer" else "double", file.size(file) / if (whole) 4 else 8)
  })
  place <- new.env(parent = globalenv())
  place$d <- as.data.frame(setNames(d, sub("\\..$", "", basename(files))))
  eval(parse(text = request$setup), place)
  code <- parse(text = request$code)
  # Load any package that the code names, before the clock starts.
  named <- regmatches(request$code, gregexpr("\\w+(?=::)", request$code, perl = TRUE))[[1]]
  lapply(named, loadNamespace)
  invisible(gc())
  times <- c()
  while (sum(times) < 1 && (length(times) < 5 || sum(times) < 0.1)) {
    began <- Sys.time()
    answer <- eval(code, place)
    times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  }
  list(answer = as.numeric(answer), seconds = min(times))
}

library(fixest)
setFixest_nthreads(0)
setFixest_notes(FALSE)
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  capture.output(reply <- tryCatch(
    suppressMessages(suppressWarnings(timed(jsonlite::fromJSON(line)))),
    error = function(e) list(error = conditionMessage(e))
  ))
  cat(jsonlite::toJSON(reply, digits = NA), "\n", sep = "")
  flush(stdout())
}
