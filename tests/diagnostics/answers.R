# Writes answers.json: Rscript tests/diagnostics/answers.R (from the project's folder).
suppressMessages({library(lmtest); library(car); library(sandwich); library(jsonlite)})
set.seed(11)

make <- function(n, rho) {
  a <- runif(n, 1, 9); b <- rnorm(n); g <- sample(c("p", "q", "r"), n, TRUE)
  e <- as.numeric(arima.sim(list(ar = rho), n)) * (1 + a / 5)
  data.frame(t = seq_len(n), a = round(a, 3), b = round(b, 3), g = g,
             y = round(5 + a + 0.05 * a^2 - b + (g == "q") + e, 3))
}
sets <- list(short = make(40, 0.2), persistent = make(90, 0.9), long = make(150, 0.15),
             alternating = make(30, -0.4))
formulas <- c("y ~ a", "y ~ a + b + g", "y ~ a + I(a^2) + b", "y ~ 0 + a + b",
              "y ~ a + b + I(a > 4)")

pair <- function(statistic, p) list(statistic = unname(statistic), p = unname(p))
of <- function(test) pair(test$statistic, test$p.value)

answers <- function(data, formula) {
  m <- lm(as.formula(formula), data)
  x <- model.matrix(m); x <- x[, colnames(x) != "(Intercept)", drop = FALSE]
  products <- do.call(cbind, lapply(seq_len(ncol(x)), function(j) x[, j] * x[, 1:j]))
  data$f <- fitted(m); data$x <- x; data$w <- cbind(x, products)
  wider <- lm(update(as.formula(formula), . ~ . + I(f^2) + I(f^3)), data)
  robust <- linearHypothesis(wider, c("I(f^2)", "I(f^3)"), vcov. = vcovHC(wider, "HC3"))
  white <- bptest(m, ~ w, data = data)$statistic
  e <- resid(m) - mean(resid(m)); n <- length(e)
  jb <- n / 6 * (mean(e^3)^2 / mean(e^2)^3 + (mean(e^4) / mean(e^2)^2 - 3)^2 / 4)
  list(
    tests = list(
      breusch_pagan = of(bptest(m, ~ x, data = data)),
      white = pair(white, pchisq(white, qr(cbind(1, data$w))$rank - 1, lower.tail = FALSE)),
      reset = of(resettest(m)),
      reset_robust = pair(robust$F[2], robust$`Pr(>F)`[2]),
      durbin_watson = of(dwtest(m, iterations = 100)),
      breusch_godfrey = of(bgtest(m)),
      ljung_box = of(Box.test(resid(m), min(10, n %/% 5), "Ljung-Box")),
      jarque_bera = pair(jb, pchisq(jb, 2, lower.tail = FALSE))),
    vif = if (formula == formulas[2]) as.list(vif(m)[, 1]) else setNames(list(), character()),
    max_leverage = max(hatvalues(m)), max_cooks_d = max(cooks.distance(m)))
}
fits <- lapply(sets, function(data) sapply(formulas, answers, data = data, simplify = FALSE))
write_json(list(data = sets, fits = fits), "tests/diagnostics/answers.json", digits = I(15),
           auto_unbox = TRUE, dataframe = "columns")
