# Rscript time.R FOLDER SETUP CODE: time CODE on the columns in FOLDER, and print JSON.
arguments <- commandArgs(TRUE)
files <- list.files(arguments[1], full.names = TRUE)
d <- lapply(files, function(file) {
  readBin(file, if (endsWith(file, ".i")) "integer" else "double", file.size(file))
})
d <- as.data.frame(setNames(d, sub("\\..$", "", basename(files))))
if (grepl("feols", arguments[3])) {
  library(fixest)
  setFixest_nthreads(0)
  setFixest_notes(FALSE)
}
invisible(eval(parse(text = arguments[2])))
code <- parse(text = arguments[3])
times <- c()
while (sum(times) < 3 && (length(times) < 3 || sum(times) < 1)) {
  began <- Sys.time()
  answer <- eval(code)
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
cat(jsonlite::toJSON(list(answer = as.numeric(answer), seconds = min(times)), digits = NA))
