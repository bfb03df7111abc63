# Huber, MM and quantile fits, from MASS, robustbase and quantreg.
source("shared.R")
suppressPackageStartupMessages({library(MASS); library(robustbase); library(quantreg); library(sandwich)})

read <- function(name) if (grepl("/", name)) reference(name) else generated(name)
models <- list(
  hbk = list(data = "textbook/hbk.csv", formula = "Y ~ X1 + X2 + X3"),
  wood = list(data = "textbook/wood.csv", formula = "y ~ x1 + x2 + x3 + x4 + x5"),
  engel = list(data = "real/engel.csv", formula = "foodexp ~ income"),
  weighted = list(data = "real/mtcars.csv", formula = "mpg ~ wt + hp", weights = "qsec"),
  origin = list(data = "textbook/cars.csv", formula = "dist ~ 0 + speed"),
  petersen = list(data = "real/PetersenCL.csv", formula = "y ~ x")
)
call <- function(fitter, model, ...) {
  d <- read(model$data)
  weights <- if (is.null(model$weights)) list() else list(weights = d[[model$weights]])
  do.call(fitter, c(list(as.formula(model$formula), data = d, ...), weights))
}

store("huber", lapply(models, function(model) {
  m <- call(rlm, model, acc = 1e-13, maxit = 1000)
  found <- list(coef = I(unname(coef(m))), scale = m$s, classical = I(errors(vcov(m))))
  # sandwich leaves the weights out of the standardised residuals.
  if (is.null(model$weights)) found$HC0 <- I(errors(sandwich(m)))
  c(model, found)
}), c("MASS", "sandwich"))

store("mm", lapply(models, function(model) {
  # On hbk some seeds end at a local minimum of the scale, so keep the best of several.
  control <- lmrob.control(refine.tol = 1e-10, rel.tol = 1e-10, k.max = 2000, max.it = 500)
  fits <- lapply(1:10, function(seed) {set.seed(seed); call(lmrob, model, control = control)})
  m <- fits[[which.min(sapply(fits, function(fit) fit$scale))]]
  c(model, list(coef = I(unname(coef(m))), scale = m$scale, se = I(errors(vcov(m))),
                first_weights = unname(head(m$rweights, 20))))
}), "robustbase")

cases <- list()
for (name in names(models)) for (q in c(0.02, 0.5, 0.9)) {
  m <- suppressWarnings(call(rq, models[[name]], tau = q))
  e <- as.vector(resid(m))  # m$rho leaves the weights out
  found <- list(q = q, objective = sum((if (is.null(m$weights)) 1 else m$weights) * e * (q - (e < 0))))
  if (name == "petersen") found$nid <- unname(coef(summary(m, se = "nid"))[, 2])
  cases[[paste(name, q)]] <- c(models[[name]], found)
}
store("quantile", cases, "quantreg")
