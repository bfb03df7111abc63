# Two-stage least squares from ivreg and sandwich. The effective F, Hansen's J and Anderson-Rubin
# limits are worked here from their definitions, on lm and sandwich.
source("shared.R")
suppressPackageStartupMessages({library(ivreg); library(sandwich); library(lmtest)})
mroz <- reference("real/mroz.csv")
tables <- list("real/mroz.csv" = mroz[!is.na(mroz$lwage), ], "survey.csv" = generated("survey.csv"))
cases <- list()

add <- function(data, y, exogenous, endogenous, instruments, kind, weights = NULL) {
  d <- tables[[data]]
  d$precision <- if (is.null(weights)) 1 else d[[weights]]
  plus <- function(...) paste(c(...), collapse = " + ")
  model <- function(left, ...) as.formula(paste(left, "~", plus(...)))
  V <- switch(kind, classical = vcov, CR1 = function(m, ...) vcovCL(m, d$school, type = "HC1"),
              function(m, ...) vcovHC(m, type = kind))
  m <- ivreg(as.formula(paste(y, "~", plus(exogenous, endogenous), "|", plus(exogenous, instruments))),
             data = d, weights = precision)
  df <- function(fit) if (kind == "CR1") length(unique(d$school)) - 1 else df.residual(fit)
  wald <- function(fit, names) {
    b <- coef(fit)[names]
    f <- c(b %*% solve(V(fit)[names, names], b)) / length(b)
    c(f, pf(f, length(b), df(fit), lower.tail = FALSE))
  }
  on_instruments <- function(left) {
    d$left <- left
    lm(model("left", exogenous, instruments), d, weights = precision)
  }
  stages <- lapply(d[endogenous], on_instruments)
  partialled <- as.matrix(resid(lm(model(sprintf("cbind(%s)", toString(instruments)), exogenous), d,
                                   weights = precision))) * sqrt(d$precision)
  first <- lapply(stages, function(s) {
    b <- coef(s)[instruments]
    Q <- crossprod(partialled)
    list(coef = unname(coef(s)), se = errors(V(s)), f = wald(s, instruments),
         effective_f = c(b %*% Q %*% b) / sum(diag(V(s)[instruments, instruments] %*% Q)),
         partial_r2 = c(b %*% Q %*% b / (b %*% Q %*% b + deviance(s))))
  })
  controls <- paste0("v", seq_along(stages))
  d[controls] <- lapply(stages, resid)
  hausman <- wald(lm(model(y, exogenous, endogenous, controls), d, weights = precision), controls)
  spare <- length(instruments) - length(endogenous)
  if (spare) {  # the two-step GMM criterion, weighted by the 2SLS residuals
    root <- sqrt(d$precision)
    Z <- model.matrix(stages[[1]]) * root
    X <- model.matrix(m, component = "regressors") * root
    e <- c(d[[y]] * root - X %*% coef(m))
    S <- switch(kind, classical = crossprod(Z) * mean(e^2), CR1 = crossprod(rowsum(Z * e, d$school)),
                crossprod(Z * e))
    W <- solve(t(chol(S)))
    j <- sum(lm.fit(W %*% crossprod(Z, X), W %*% crossprod(Z, d[[y]] * root))$residuals^2)
  }
  if (length(endogenous) == 1) {
    excess <- function(b) wald(on_instruments(d[[y]] - b * d[[endogenous]]), instruments)[2] - .05
    b <- coef(m)[[endogenous]]
    limits <- sapply(c(-3, 3), function(far) uniroot(excess, sort(b + c(0, far)), tol = 1e-13)$root)
  }
  diagnostics <- summary(m, vcov. = V)$diagnostics
  formula <- paste(y, "~", plus(exogenous), "|", plus(endogenous), "~", plus(instruments))
  cases[[paste(formula, kind, weights)]] <<- list(
    data = data, formula = formula,
    options = list(vcov = kind, weights = weights, cluster = if (kind == "CR1") "school"),
    coef = unname(coef(m)), se = errors(V(m)), sigma = m$sigma, r2 = summary(m)$r.squared,
    predicted = unname(fitted(m)[1:5]), first_stage = first, wu_hausman = hausman,
    overidentification = if (spare) c(j, pchisq(j, spare, lower.tail = FALSE)),
    anderson_rubin = if (length(endogenous) == 1) limits,
    ivreg = if (kind == "classical" && is.null(weights)) unname(diagnostics[, "statistic"]))
}
for (kind in c("classical", "HC0", "HC1", "HC3")) {
  add("real/mroz.csv", "lwage", c("exper", "expersq"), "educ", c("motheduc", "fatheduc"), kind)
}
add("real/mroz.csv", "lwage", c("exper", "expersq"), "educ", "fatheduc", "HC1")
for (weights in list(NULL, "w")) for (kind in c("classical", "HC1", "HC2", "CR1")) {
  add("survey.csv", "y", c("x", "g"), "e1", c("i1", "i2"), kind, weights)
  add("survey.csv", "y", c("x", "g"), c("e1", "e2"), c("i1", "i2", "i3"), kind, weights)
}
store("instruments", cases, c("ivreg", "sandwich"))
