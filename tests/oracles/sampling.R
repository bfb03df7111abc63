# Sampling weights, from survey: errors by linearisation, and by its jackknife.
source("shared.R")
suppressPackageStartupMessages(library(survey))
d <- generated("survey.csv")
f <- "y ~ x + z + h"
d$g <- NULL  # svyglm on replicates mistakes a column g for its own variable
cases <- list()
for (cluster in list(NULL, "school")) {
  design <- svydesign(if (is.null(cluster)) ~1 else ~school, weights = ~w, data = d)
  m <- svyglm(as.formula(f), design)
  jackknife <- svyglm(as.formula(f), as.svrepdesign(design, type = "JK1", mse = TRUE))
  cases[[if (is.null(cluster)) "rows" else "clusters"]] <- list(
    data = "survey.csv", formula = f, cluster = cluster, coef = unname(coef(m)),
    linearised = unname(vcov(m)), jackknife = unname(unclass(vcov(jackknife))[, ]))
}
store("sampling", cases, "survey")
