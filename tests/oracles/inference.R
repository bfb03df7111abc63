# Tests, ANOVA, VIF, influence, intervals and likelihoods from stats, car and lmtest.
source("shared.R")
suppressPackageStartupMessages({library(sandwich); library(lmtest); library(car)})
survey <- generated("survey.csv")
cases <- list()

for (weighted in c(FALSE, TRUE)) for (f in c("y ~ x + z + g * h", "y ~ poly(z, 2) + g + x * h + g:x",
                                            "y ~ x * g * h")) {
  d <- transform(survey, precision = if (weighted) w else 1)
  m <- lm(as.formula(f), d, weights = precision)
  small <- lm(y ~ x + g, d, weights = precision)
  summed <- update(m, contrasts = list(g = contr.sum, h = contr.sum))
  tabled <- function(table) {
    table <- as.data.frame(table)[labels(terms(m)), ]
    list(df = table$Df, sum_sq = table$`Sum Sq`, f = table[[grep("^F", names(table))]],
         p = table$`Pr(>F)`)
  }
  tested <- function(table) c(table$F[2], table$`Pr(>F)`[2])
  tests <- function(V) list(
    hypothesis = tested(linearHypothesis(m, c("gb = gc", "2 * x - hv = 0.5"), vcov. = V)),
    nested = tested(waldtest(m, small, vcov = V)))
  some <- 1:6
  new <- transform(d[some, ], x = x + 1, z = 2 * z)
  interval <- function(kind) unname(predict(m, new, interval = kind, level = .9, weights = new$precision))
  inflation <- suppressMessages(vif(m))
  cases[[paste0(f, if (weighted) ", weighted")]] <- list(
    formula = f, options = if (weighted) list(weights = "w") else setNames(list(), character()),
    scalars = with(summary(m), list(
      r2 = r.squared, r2_adj = adj.r.squared, sigma = sigma, rss = deviance(m),
      loglik = c(logLik(m)), aic = AIC(m), bic = BIC(m),
      press = sum(rstandard(m, type = "predictive")^2))),
    classical = tests(vcov(m)), HC3 = tests(vcovHC(m)),
    anova = list(tabled(anova(m)), tabled(Anova(m, type = 2)), tabled(Anova(summed, type = 3))),
    robust_anova_3 = tabled(Anova(summed, type = 3, white.adjust = "hc3")),
    vif = unname(inflation[, 1]),
    influence = lapply(list(
      leverage = hatvalues(m), std_resid = rstandard(m), student_resid = rstudent(m),
      cooks_d = cooks.distance(m), dffits = dffits(m)), function(v) unname(v[some])),
    dfbetas = unname(dfbetas(m)[some, ]),
    confidence = interval("confidence"), prediction = interval("prediction"))
}
store("inference", cases, c("sandwich", "lmtest", "car"))
