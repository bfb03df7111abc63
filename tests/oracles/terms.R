# Event studies, leads and runs of lags from fixest, and update() from base R.
source("shared.R")
suppressPackageStartupMessages(library(fixest))
d <- generated("panel.csv")
d$rel <- d$t %/% 3 - 3
d$treated <- d$firm %% 2
by_fixest <- function(formula, written = formula) {
  m <- feols(as.formula(formula), d, vcov = "iid", panel.id = ~ firm + t, notes = FALSE)
  list(formula = written, names = names(coef(m)), coef = unname(coef(m)), se = unname(se(m)),
       nobs = nobs(m))
}
events <- c(
  "y ~ i(rel, treated, ref = -1) | firm + t", "y ~ i(rel, ref = -1) + x",
  "y ~ i(rel, ref = c(-3, -1)) + x | firm", "y ~ x + i(rel, treated, ref = -3:-1) | firm + t",
  "y ~ i(rel, x)", "y ~ i(rel) + x", "y ~ 0 + i(rel, ref = 0)", "y ~ i(g, x, ref = 'b')")
cases <- sapply(events, by_fixest, simplify = FALSE)
cases$lags <- by_fixest("y ~ l(x, 0:3)", "y ~ lag(x, 0:3)")
cases$leads <- by_fixest("y ~ f(x, 2) + l(z, c(1, 4)) | firm", "y ~ lead(x, 2) + lag(z, [1, 4]) | firm")
d$before <- lag_fml(x ~ firm + t, 1, data = d)
d$after <- lag_fml(z ~ firm + t, -1, data = d)
d <- subset(d, x > 0 & g != "b")
cases$where <- by_fixest("y ~ before + after", "y ~ lag(x) + lead(z)")
cases$where$where <- "x > 0 & g != 'b'"
store("terms", cases, "fixest")

changes <- c(". ~ . + z", ". ~ . - x", "log(.) ~ .", ". ~ . * z", "~ . - g", ". ~ . - 1", ". ~ z",
             ". ~ (.)^2", ". ~ . + 1", ". ~ z + .:w")
pairs <- expand.grid(old = c("y ~ x + g", "y ~ 0 + x * g"), change = changes, stringsAsFactors = FALSE)
pairs <- rbind(pairs, c("y ~ 1", ". ~ . + z"), c("y ~ 1", "log(.) ~ ."))
store("updates", setNames(Map(function(old, change) {
  new <- update(as.formula(old), as.formula(change))
  list(old = old, change = change, response = deparse(new[[2]]),
       terms = I(labels(terms(new))), intercept = attr(terms(new), "intercept") == 1)
}, pairs$old, pairs$change), paste(pairs$old, "then", pairs$change)), "stats")
