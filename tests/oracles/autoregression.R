# Regression with AR errors from nlme, and forecasts from arima.
source("shared.R")
library(nlme)
tables <- list(
  "real/LakeHuron.csv" = reference("real/LakeHuron.csv"),
  "real/macrodata.csv" = transform(reference("real/macrodata.csv"), t = 4 * year + quarter),
  "panel.csv" = generated("panel.csv"))
tight <- glsControl(msMaxIter = 500, apVar = FALSE)
cases <- list()

add <- function(name, data, formula, time, order, unit = NULL, firm = NULL, weights = NULL) {
  d <- tables[[data]]
  if (!is.null(firm)) d <- d[d$firm == firm, ]
  d <- d[order(d[[time]]), ]
  form <- as.formula(paste("~", time, if (!is.null(unit)) paste("|", unit)))
  for (method in c("ML", "REML")) {
    m <- gls(as.formula(formula), d, corARMA(rep(.2, order), form, p = order), method = method,
             weights = if (!is.null(weights)) varFixed(~ I(1 / w)), control = tight)
    cases[[sprintf("%s, AR(%d), %s", name, order, method)]] <<- list(
      data = data, formula = formula, firm = firm,
      options = list(ar = order, method = tolower(method), time = time, unit = unit, weights = weights),
      coef = unname(coef(m)), se = errors(vcov(m)), p = unname(summary(m)$tTable[, 4]),
      ar_coef = I(unname(coef(m$modelStruct$corStruct, unconstrained = FALSE))), sigma = m$sigma,
      loglik = c(logLik(m)), aic = AIC(m), bic = BIC(m))
  }
}
for (order in 1:2) {
  add("Lake Huron", "real/LakeHuron.csv", "level ~ year", "year", order)
  add("macrodata", "real/macrodata.csv", "infl ~ unemp + tbilrate", "t", order)
  add("gaps", "panel.csv", "y ~ x + z", "t", order, firm = 2)
  add("panel", "panel.csv", "y ~ x + z + g", "t", order, "firm")
}
add("panel", "panel.csv", "y ~ x + z + g", "t", 3, "firm")
add("weighted panel", "panel.csv", "y ~ x + z", "t", 1, "firm", weights = "w")
store("autoregression", cases, "nlme")

lake <- tables[["real/LakeHuron.csv"]]
store("forecasts", sapply(c("1", "2"), simplify = FALSE, function(order) {
  m <- arima(lake$level, c(as.integer(order), 0, 0), xreg = lake$year - 1920, method = "ML",
             optim.control = list(reltol = 1e-15, ndeps = rep(1e-5, as.integer(order) + 2)))
  ahead <- predict(m, 6, newxreg = 1973:1978 - 1920)
  list(fit = c(ahead$pred), se = c(ahead$se))
}), "stats")
