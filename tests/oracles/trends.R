# Unit trends from fixest's varying slopes, on an unbalanced panel that it simulates.
source("shared.R")
library(fixest)
set.seed(11)
d <- expand.grid(year = 2001:2010, firm = 1:24)
d <- d[runif(nrow(d)) < 0.8, ]
n <- nrow(d)
d <- within(d, { state <- firm %% 4; w <- runif(n, 0.3, 3); z <- rnorm(n); u <- rnorm(n) })
d$x <- d$z + d$u / 2 + (d$year - 2000) * sin(d$firm) / 3
d$v <- rnorm(n)
d$y <- d$x - d$v + d$u + d$firm / 5 + (d$year - 2000) * cos(d$firm) + sin(d$year)
write.csv(signif(d, 6), "data/trends.csv", row.names = FALSE)
d <- generated("trends.csv")
cases <- list()
for (f in c("y ~ x + v | firm[year]", "y ~ x + v | firm[year] + year", "y ~ x + v | firm + state[year]",
            "y ~ v | firm[year] + year | x ~ z")) for (weighted in c(FALSE, TRUE)) {
  m <- feols(as.formula(f), d, weights = if (weighted) d$w else rep(1, n), fixef.tol = 1e-11, notes = FALSE)
  # fixest counts redundant effects as parameters, so its count is kept too.
  cases[[paste(f, weighted)]] <- list(
    formula = f, weighted = weighted, names = I(sub("^fit_", "", names(coef(m)))), coef = I(unname(coef(m))),
    HC0 = I(errors(vcov(m, "hetero", ssc = ssc(adj = FALSE, cluster.adj = FALSE)))),
    classical = I(errors(vcov(m, "iid"))), CR1 = I(errors(vcov(m, ~firm))),
    k = attr(vcov(m, "iid", attr = TRUE), "df.K"))
}
store("trends", cases, "fixest")
