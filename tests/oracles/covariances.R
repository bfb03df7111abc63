# Covariances from sandwich and estimatr.
source("shared.R")
suppressPackageStartupMessages({library(sandwich); library(lmtest); library(estimatr)})
survey <- generated("survey.csv")
panel <- generated("panel.csv")
panel <- panel[order(panel$firm, panel$t), ]
schools <- length(unique(survey$school))
cases <- list()

for (weighted in c(FALSE, TRUE)) {
  weigh <- function(data) transform(data, precision = if (weighted) w else 1)
  add <- function(name, data, formula, options, model, V, df = df.residual(model), ...) {
    if (weighted) options$weights <- "w"
    cases[[paste0(name, if (weighted) ", weighted")]] <<- list(
      data = data, formula = formula, options = options, coef = unname(coef(model)),
      cov = unname(V), p = unname(2 * pt(-abs(coef(model)) / errors(V), df)), ...)
  }
  f <- "y ~ x + z + g"
  d <- weigh(survey)
  m <- lm(as.formula(f), d, weights = precision)
  for (kind in c("classical", "HC0", "HC1", "HC2", "HC3")) {
    V <- if (kind == "classical") vcov(m) else vcovHC(m, kind)
    add(kind, "survey.csv", f, list(vcov = kind), m, V,
        bounds = unname(coefci(m, vcov. = V, level = .9)[, ]),
        f_stat = waldtest(m, vcov = V)$F[2], f_p = waldtest(m, vcov = V)$`Pr(>F)`[2])
  }
  add("CR1", "survey.csv", f, list(cluster = "school"), m, vcovCL(m, d$school), schools - 1)
  add("CR1 two-way", "survey.csv", f, list(cluster = c("school", "town")), m,
      vcovCL(m, d[c("school", "town")], multi0 = FALSE), 8)
  add("CR3", "survey.csv", f, list(cluster = "school", vcov = "CR3"), m,
      vcovJK(m, d$school, center = "estimate"), schools - 1)

  # Weights are precisions, so CR2 is that of the whitened rows. Given weights=, estimatr and
  # sandwich each follow a convention of their own, so both are given the whitened rows.
  X <- model.matrix(m) * sqrt(d$precision)
  Y <- d$y * sqrt(d$precision)
  cr2 <- lm_robust(Y ~ 0 + X, clusters = d$school, se_type = "CR2")
  add("CR2", "survey.csv", f, list(cluster = "school", vcov = "CR2"), m, vcov(cr2), cr2$df,
      bounds = unname(confint(cr2, level = .9)))
  add("CR2 by sandwich", "survey.csv", f, list(cluster = "school", vcov = "CR2"), m,
      vcovCL(lm(Y ~ 0 + X), d$school, type = "HC2"), cr2$df)
  # The coefficient of x in this model is the sum of those of x and z in the other.
  X[, "z"] <- X[, "z"] - X[, "x"]
  cases[[length(cases) - 1]]$sum_p <- unname(lm_robust(Y ~ 0 + X, clusters = d$school)$p.value[2])

  d <- weigh(panel)
  one <- lm(as.formula(f), d, weights = precision, subset = firm == 1)
  m <- lm(as.formula(f), d, weights = precision)
  # A missing period has a score of zero, and so have the periods put between two firms.
  padded <- function(model, place, lags) {
    scores <- matrix(0, max(place), length(coef(model)))
    scores[place, ] <- estfun(model)
    n <- nobs(model)
    meat <- meatHAC(structure(list(scores), class = "padded"), adjust = FALSE,
                    weights = 1 - 0:lags / (lags + 1)) * nrow(scores)
    bread(model) %*% meat %*% bread(model) / n / df.residual(model)
  }
  registerS3method("estfun", "padded", function(x, ...) x[[1]], asNamespace("sandwich"))
  gappy <- lm(as.formula(f), d, weights = precision, subset = firm == 2)
  for (lags in c(0, 3, 12)) {
    hac <- list(vcov = "HAC", time = "t", lags = lags)
    add(paste("HAC", lags), "panel.csv", f, hac, one,
        NeweyWest(one, lag = lags, prewhite = FALSE, adjust = TRUE), firm = 1)
    if (!lags) next
    add(paste("HAC with gaps", lags), "panel.csv", f, hac, gappy,
        padded(gappy, d$t[d$firm == 2], lags), firm = 2)
    add(paste("HAC in a panel", lags), "panel.csv", f, c(hac, unit = "firm"), m,
        padded(m, d$t + 100 * d$firm, lags))
    V <- vcovPL(m, d$firm, d$t, lag = lags, adjust = FALSE)
    add(paste("DK", lags), "panel.csv", f, list(vcov = "DK", time = "t", lags = lags), m,
        V * 30 / 29 * (nobs(m) - 1) / df.residual(m), 29)
  }
}
store("covariances", cases, c("sandwich", "lmtest", "estimatr"))
