# Generalised linear models, from glm, MASS, sandwich and fixest. This also writes outcomes.csv.
source("shared.R")
suppressPackageStartupMessages({library(sandwich); library(MASS); library(fixest)})
set.seed(15)
n <- 300
d <- data.frame(x = round(rnorm(n), 3), z = round(runif(n), 3), g = sample(letters[1:3], n, TRUE),
                firm = rep(1:15, each = 20), year = rep(1:20, 15) %% 6, m = sample(1:9, n, TRUE),
                w = sample(1:4, n, TRUE) / 2)
eta <- 0.6 * d$x - d$z + 0.4 * (d$g == "b") + rnorm(15, sd = 0.3)[d$firm]
d$yes <- rbinom(n, 1, plogis(eta))
d$events <- rbinom(n, d$m, plogis(eta))
d$count <- rpois(n, d$m * exp(eta))
d$spread <- rnegbin(n, 3 * exp(eta), 2)
d$amount <- signif(rgamma(n, 3, 3 / exp(eta)), 5)
write.csv(d, "data/outcomes.csv", row.names = FALSE)
d <- generated("outcomes.csv")

tight <- glm.control(1e-15, 200)
plain <- function(values) unname(values[1:8])
answer <- function(m, formula, options) {
  new <- predict(m, d[1:8, ], "response", se.fit = TRUE)
  test <- if (m$family$family == "Gamma") "F" else "Chisq"
  table <- suppressWarnings(anova(m, test = test))[-1, ]
  list(data = "outcomes.csv", formula = formula, options = options, coef = unname(coef(m)),
       se = list(classical = errors(vcov(m)), HC0 = errors(vcovHC(m, "HC0")),
                 HC1 = errors(vcovHC(m, "HC1")), HC2 = errors(vcovHC(m, "HC2")),
                 HC3 = errors(vcovHC(m, "HC3"))),
       CR1 = errors(vcovCL(m, d$firm, "HC1")), p = unname(coef(summary(m))[, 4]),
       HAC = errors(NeweyWest(m, 3, prewhite = FALSE, adjust = TRUE)),
       measures = list(deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m),
                       bic = BIC(m), loglik = as.numeric(logLik(m)),
                       dispersion = summary(m)$dispersion),
       theta = m$theta, fit = unname(new$fit), fit_se = unname(new$se.fit),
       residuals = sapply(c("deviance", "pearson", "working", "response"),
                          function(kind) plain(residuals(m, kind)), simplify = FALSE),
       influence = list(leverage = plain(hatvalues(m)), cooks_d = plain(cooks.distance(m)),
                        std_resid = plain(rstandard(m)), student_resid = plain(rstudent(m))),
       anova = list(deviance = table$Deviance, p = table[[ncol(table)]]))
}
# R reports the weights of its last step but one, and stops by the deviance. So it is restarted.
settled <- function(formula, family, weighted = FALSE) {
  d$prior <- if (weighted) d$w else rep(1, n)
  m <- NULL
  for (turn in 1:15) {
    m <- suppressWarnings(do.call(glm, list(as.formula(formula), family, d, weights = quote(prior),
                                            start = coef(m), control = tight)))
  }
  m
}
cases <- list()
for (link in c("logit", "probit", "cloglog")) {
  f <- "yes ~ x + z + g"
  cases[[link]] <- answer(settled(f, binomial(link)), f, list(family = "binomial", link = link))
}
cases$trials <- answer(settled("cbind(events, m - events) ~ x + g + offset(z)", binomial()),
                       "events ~ x + g + offset(z)", list(family = "binomial", trials = "m"))
for (f in c("count ~ x + z + g", "count ~ x * g + offset(log(m))", "count ~ 0 + x + z")) {
  cases[[f]] <- answer(settled(f, poisson()), f, list(family = "poisson"))
}
f <- "count ~ x + z"
cases$weighted <- answer(settled(f, poisson(), TRUE), f, list(family = "poisson", weights = "w"))
f <- "amount ~ x + z + g"
cases$gamma <- answer(settled(f, Gamma("log")), f, list(family = "gamma"))
cases$`weighted gamma` <- answer(settled(f, Gamma("log"), TRUE), f, list(family = "gamma", weights = "w"))
m <- glm.nb(spread ~ x + z + g, d, control = glm.control(1e-13, 200))
for (turn in 1:5) m <- update(m, start = coef(m), init.theta = m$theta)
cases$`negative binomial` <- answer(m, "spread ~ x + z + g", list(family = "negative_binomial"))
store("glm", cases, c("sandwich", "MASS"))

cases <- list()
for (case in list(c("count ~ x + z | firm", "poisson"), c("amount ~ x + z | firm + year", "poisson"),
                  c("count ~ x + offset(log(m)) | firm + year + g", "poisson"),
                  c("yes ~ x + z | firm + year", "binomial"))) {
  m <- feglm(as.formula(case[1]), d, case[2], glm.tol = 1e-12, fixef.tol = 1e-10)
  m <- feglm(as.formula(case[1]), d, case[2], glm.tol = 1e-12, fixef.tol = 1e-10,
             etastart = m$linear.predictors)
  cases[[case[1]]] <- list(data = "outcomes.csv", formula = case[1], family = case[2],
                           coef = I(unname(coef(m))), CR1 = I(as.numeric(se(m, cluster = ~firm))),
                           deviance = deviance(m), loglik = as.numeric(logLik(m)),
                           fit = plain(fitted(m)))
}
store("glm_absorbed", cases, "fixest")
