# Absorbed effects from fixest. Its HC3 under weights and its count of disconnected effects are
# wrong, so those are checked against explicit dummies instead.
source("shared.R")
library(fixest)
tables <- list("real/Grunfeld.csv" = reference("real/Grunfeld.csv"),
               "panel.csv" = generated("panel.csv"), "survey.csv" = generated("survey.csv"))
cases <- list()

add <- function(data, formula, options, vcov) {
  d <- tables[[data]]
  m <- feols(as.formula(formula), d, weights = if (is.null(options$weights)) rep(1, nrow(d)) else d$w,
             vcov = vcov, fixef.tol = 1e-11, fixef.rm = "singleton", notes = FALSE)
  instrumented <- isTRUE(m$is_iv)
  table <- coeftable(m)
  cases[[paste(formula, paste(unlist(options), collapse = " "))]] <<- list(
    data = data, formula = formula, options = options, instrumented = instrumented,
    names = I(sub("^fit_", "", rownames(table))), coef = I(unname(table[, 1])),
    se = I(unname(table[, 2])), p = I(unname(table[, 4])),
    scalars = c(list(nobs = nobs(m)), if (!instrumented) list(
      r2 = unname(r2(m, "r2")), r2_adj = unname(r2(m, "ar2")), r2_within = unname(r2(m, "wr2")))))
}
for (f in c("invest ~ value + capital | firm", "invest ~ value + capital | firm + year")) {
  add("real/Grunfeld.csv", f, list(vcov = "classical"), "iid")
  add("real/Grunfeld.csv", f, list(vcov = "HC1"), "hetero")
  add("real/Grunfeld.csv", f, list(vcov = "CR1"), ~firm)
  add("real/Grunfeld.csv", f, list(cluster = "year"), ~year)
  add("real/Grunfeld.csv", f, list(vcov = "DK", time = "year", lags = 2), DK(2) ~ year)
}
for (w in list(list(), list(weights = "w"))) {
  for (f in c("y ~ x + z | school", "y ~ x + z | school + town + g", "y ~ x + z | school^h",
              "y ~ x | school | e1 ~ i1 + i2", "y ~ x | school + g | e1 + e2 ~ i1 + i2 + i3")) {
    add("survey.csv", f, c(w, vcov = "classical"), "iid")
    add("survey.csv", f, c(w, vcov = "HC1"), "hetero")
    add("survey.csv", f, c(w, cluster = "school"), ~school)
  }
  add("panel.csv", "y ~ x + z | firm + g", c(w, list(cluster = c("firm", "t"))),
      vcov_cluster(~ firm + t, ssc = ssc(G.df = "conventional"), vcov_fix = FALSE))
}
store("fixed_effects", cases, "fixest")
