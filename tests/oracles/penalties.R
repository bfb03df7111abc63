# Ridge from MASS, and the lasso from glmnet.
source("shared.R")
suppressPackageStartupMessages({library(MASS); library(glmnet)})
d <- generated("survey.csv")
f <- "y ~ x + z + e1 + e2 + i1 + g"
X <- model.matrix(as.formula(f), d)[, -1]
lambda <- c(100, 10, 1, .1)
cases <- list(ridge = list(formula = f, alpha = lambda,
                           coef = unname(coef(lm.ridge(as.formula(f), d, lambda = lambda)))))

lambda <- c(.8, .4, .2, .1, .03, .01)
for (weighted in c(FALSE, TRUE)) for (standardize in c(TRUE, FALSE)) for (mix in c(1, .5)) {
  w <- if (weighted) d$w else rep(1, nrow(d))
  # glmnet scales y to unit variance, which divides the ridge part of its penalty by y's spread.
  spread <- sqrt(weighted.mean((d$y - weighted.mean(d$y, w))^2, w))
  total <- mix + (1 - mix) * spread
  run <- function(fitter, ...) fitter(X, d$y, weights = w, alpha = mix / total, lambda = lambda * total,
                                      standardize = standardize, control = list(thresh = 1e-22), ...)
  name <- paste0("l1_ratio ", mix, if (weighted) ", weighted", if (!standardize) ", unscaled")
  cases[[name]] <- list(
    formula = f, alpha = lambda, coef = unname(t(as.matrix(coef(run(glmnet))))),
    options = list(l1_ratio = mix, standardize = standardize, weights = if (weighted) "w"),
    score = if (mix == 1) run(cv.glmnet, foldid = d$fold)$cvm)
}
store("penalties", cases, c("MASS", "glmnet"))
