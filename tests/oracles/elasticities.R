# Weighted average elasticities from marginaleffects. Its own average of them fails with wts, so
# each row's elasticity is averaged by a hypothesis.
source("shared.R")
suppressPackageStartupMessages({library(marginaleffects); library(splines)})
options(marginaleffects_safe = FALSE)
d <- generated("outcomes.csv")
d$late <- as.numeric(d$year > 2)
d$size <- exp(d$z)
formulas <- c(ols = "m ~ size * g + x", logit = "yes ~ log(size) * late + x",
              poisson = "count ~ poly(size, 2) * late + x")
cases <- sapply(names(formulas), function(estimator) {
  family <- switch(estimator, ols = gaussian(), logit = binomial(), poisson = poisson())
  m <- suppressWarnings(glm(as.formula(formulas[[estimator]]), family, d, weights = w,
                            control = glm.control(1e-15, 100)))
  averaged <- function(eps, ...) suppressWarnings(slopes(
    m, newdata = d, variables = "size", slope = "eyex", hypothesis = d$w / sum(d$w), eps = eps, ...))
  list(estimator = estimator, formula = formulas[[estimator]], weights = TRUE,
       estimate = averaged(2e-5)$estimate,
       se = averaged(1e-4, numderiv = "richardson")$std.error)
}, simplify = FALSE)
store("elasticities", cases, "marginaleffects")
