# Spline and polynomial bases, and predictions from them inside and beyond the data's range.
source("shared.R")
library(splines)
d <- generated("survey.csv")
new <- data.frame(x = c(-4, -1, 0, .5, 4), z = c(.1, .7, 1, 2, 6), h = c("u", "v", "u", "v", "v"))
terms <- c(
  "poly(x, 1)", "poly(z, 4)", "poly(x, 3, raw = TRUE)", "scale(z)", "bs(x)", "bs(x, df = 6)",
  "bs(z, df = 4, degree = 1)", "bs(z, knots = c(1, 1.5), degree = 2)",
  "bs(x, df = 5, Boundary.knots = c(-5, 5))", "0 + bs(x, df = 6, intercept = TRUE)", "ns(x, df = 1)",
  "ns(z, df = 4)", "ns(x, knots = c(-1, 0.5))", "ns(x, df = 3, Boundary.knots = c(-1, 1))",
  "0 + ns(x, df = 4, intercept = TRUE)", "ns(log(z), 3) * h")
store("bases", sapply(terms, simplify = FALSE, function(term) {
  m <- lm(as.formula(paste("y ~", term)), d)
  list(rows = unname(model.matrix(m)[1:5, ]), coef = unname(coef(m)),
       predicted = unname(suppressWarnings(predict(m, new))))
}), "splines")
