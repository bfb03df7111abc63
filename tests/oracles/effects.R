# Effects and means from marginaleffects and emmeans, functions of coefficients from car, and
# Sun and Abraham's event study from fixest. It also simulates data/staggered.csv.
source("shared.R")
suppressPackageStartupMessages({
  library(marginaleffects); library(emmeans); library(splines); library(fixest)
})
options(marginaleffects_safe = FALSE)
d <- generated("outcomes.csv")
d$late <- as.numeric(d$year > 2)
d$size <- exp(d$z)
terms <- c("x * g + late", "ns(x, df = 3) * late + log(size) + g", "poly(x, 2) * size + g * late",
           "bs(size, df = 4) + x + I(x^2) + x:g + late")
responses <- c(ols = "amount", logit = "yes", poisson = "count")
fit <- function(estimator, formula, weights) {
  d$ww <- if (weights) d$w else rep(1, nrow(d))
  f <- as.formula(formula)
  if (estimator == "ols") return(lm(f, d, weights = ww))
  suppressWarnings(glm(f, if (estimator == "logit") binomial() else poisson(), d, weights = ww,
                       control = glm.control(1e-15, 100)))
}
numbers <- function(table) list(estimate = I(table$estimate), se = I(table$std.error))
cases <- list()
for (estimator in names(responses)) for (right in terms) {
  weights <- (match(right, terms) + (estimator == "logit")) %% 2 == 0
  formula <- paste(responses[[estimator]], "~", right)
  m <- fit(estimator, formula, weights)
  d$ww <- if (weights) d$w else 1
  ask <- function(f, ...) numbers(suppressWarnings(f(m, newdata = d, wts = if (weights) "ww" else FALSE,
                                                     numderiv = "richardson", ...)))
  # Their slope is a difference over eps. For six digits, an estimate needs a short step, and its
  # error, which is differenced again, a longer one.
  slopes <- function(...) list(estimate = ask(avg_slopes, eps = 2e-5, ...)$estimate,
                               se = ask(avg_slopes, eps = 1e-4, ...)$se)
  calls <- list(
    slope = slopes(variables = "x"), factor = ask(avg_comparisons, variables = "g"),
    binary = ask(avg_comparisons, variables = "late"), by = slopes(variables = "x", by = "g"),
    means = ask(avg_predictions, variables = list(g = levels(d$g)), by = "g"),
    at = ask(avg_predictions, variables = list(x = c(-1, 0.5)), by = "x"),
    ratio = ask(avg_comparisons, variables = "g", comparison = "ratio"))
  if (grepl("size", right)) calls$size <- slopes(variables = "size")
  if (estimator != "ols") {
    if (!weights) calls$elasticity <- slopes(variables = "x", slope = "eyex")  # fails with wts
    # Under a log link this error is so small that rounding takes its sixth digit.
    if (!weights && estimator == "poisson") calls$elasticity$se <- NULL
    calls$unit_ratio <- ask(avg_comparisons, variables = "x", comparison = "ratio")
    calls$link <- slopes(variables = "x", type = "link")
  }
  cases[[paste(estimator, formula, if (weights) "weighted")]] <-
    list(estimator = estimator, formula = formula, weights = weights, calls = calls)
}
store("effects", cases, "marginaleffects")

# Without products, emmeans' prediction at the mean row is the mean prediction.
cases <- list()
for (estimator in names(responses)) for (weights in c(FALSE, TRUE)) {
  formula <- paste(responses[[estimator]], "~ x + I(x^2) + factor(year) + g")
  m <- fit(estimator, formula, weights)
  compared <- contrast(emmeans(m, "year", data = d), "revpairwise")
  both <- cbind(summary(compared), confint(compared)[5:6])
  b <- setNames(coef(m), c("a", "b", "c", paste0("o", seq(length(coef(m)) - 3))))
  delta <- sapply(c("-b / (2 * c)", "exp(a + b) / sqrt(1 + c^2)"),
                  function(g) unlist(car::deltaMethod(b, g, vcov. = unname(vcov(m)))[1:2]))
  cases[[paste(estimator, if (weights) "weighted")]] <- list(
    estimator = estimator, formula = formula, weights = weights,
    contrast = gsub("year", "", both$contrast), estimate = both$estimate, se = both$SE,
    p = both$p.value, lower = both[[7]], upper = both[[8]],
    delta = list(estimate = unname(delta[1, ]), se = unname(delta[2, ])))
}
store("pairs", cases, c("emmeans", "car"))

set.seed(3)
p <- expand.grid(year = 1:7, firm = 1:36)
p$cohort <- c(3, 4, 6, 0)[p$firm %% 4 + 1]
p$ever <- as.numeric(p$cohort > 0)
p$since <- ifelse(p$ever == 1, p$year - p$cohort, -1)
p$w <- round(runif(nrow(p), .5, 2), 2)
p$y <- round(rnorm(36)[p$firm] + .3 * p$year + (p$since >= 0) * (1 + p$since) * p$cohort / 4 +
               rnorm(nrow(p)), 3)
p <- p[runif(nrow(p)) > .1, ]
write.csv(p, "data/staggered.csv", row.names = FALSE)
p$start <- ifelse(p$ever == 1, p$cohort, 10000)
store("staggered", lapply(c(plain = FALSE, weighted = TRUE), function(weights) {
  p$ww <- if (weights) p$w else 1
  m <- feols(y ~ sunab(start, year) | firm + year, p, weights = ~ww, cluster = ~firm)
  e <- feols(y ~ i(since, ever, ref = -1) | firm + year, p, weights = ~ww, cluster = ~firm)
  before <- wald(e, "since::-", print = FALSE)
  list(weights = weights, estimate = unname(coef(m)), se = unname(se(m)),
       overall = unname(aggregate(m, "att")[1:2]), before = c(before$stat, before$df1))
}), "fixest")
