# What the scripts here have in common. Run each from this folder: Rscript covariances.R
suppressPackageStartupMessages(library(jsonlite))

generated <- function(name) read.csv(file.path("data", name), stringsAsFactors = TRUE)

reference <- function(name) {
  read.csv(file.path(Sys.getenv("OLSKIT_REFERENCE_DATA", "../../../shared/data"), name))
}

# One case to a line, after the versions that answered.
store <- function(name, cases, packages) {
  versions <- c(list(R = as.character(getRversion())),
                sapply(packages, function(p) as.character(packageVersion(p)), simplify = FALSE))
  entries <- c(list(versions = versions), cases)
  json <- sapply(entries, toJSON, digits = I(14), auto_unbox = TRUE, na = "null", null = "null")
  lines <- paste0(sapply(names(entries), toJSON, auto_unbox = TRUE), ": ", json, collapse = ",\n")
  writeLines(c("{", lines, "}"), file.path("answers", paste0(name, ".json")))
}

errors <- function(covariance) unname(sqrt(diag(covariance)))
