# Simulates the two tables in data/, which the other scripts and the tests both read.
set.seed(1)
keep <- function(table, name) {
  numbers <- sapply(table, is.double)
  table[numbers] <- round(table[numbers], 3)
  write.csv(table, file.path("data", name), row.names = FALSE, quote = FALSE)
}

# Unbalanced factors, clusters of unequal size, unequal variances, and two instrumented columns.
n <- 90
d <- data.frame(
  g = sample(c("a", "b", "c"), n, TRUE, c(.5, .3, .2)), h = sample(c("u", "v"), n, TRUE),
  school = sample(12, n, TRUE, 3:14), town = sample(9, n, TRUE), fold = rep(1:5, length = n),
  w = runif(n, .3, 3), x = rnorm(n), i1 = rnorm(n), i2 = rnorm(n), i3 = rnorm(n)
)
u <- rnorm(n) * exp(.4 * d$x) + rnorm(12)[d$school] + .7 * rnorm(9)[d$town]
d$z <- exp(.4 * d$x + .4 * rnorm(n))
d$e1 <- d$i1 + .5 * d$i2 + .3 * d$x + .4 * u + rnorm(n)
d$e2 <- d$i3 - .6 * d$i2 + .3 * u + rnorm(n)
d$y <- with(d, 1 + x - .5 * z + (g == "b") + .6 * x * (h == "v") + .3 * e1 + u)
keep(d, "survey.csv")

# Six firms over 30 periods with AR errors. Firm 1 is complete, and the others have gaps.
p <- expand.grid(t = 1:30, firm = 1:6)
series <- function(ar) c(replicate(6, arima.sim(list(ar = ar), 30)))
p$x <- series(.6)
p$z <- rnorm(nrow(p))
p$g <- sample(c("a", "b", "c"), nrow(p), TRUE)
p$w <- runif(nrow(p), .5, 2)
p$y <- with(p, 2 + x - z + (g == "c") + series(c(.5, .2)) + .5 * rnorm(30)[t])
p <- p[p$firm == 1 | runif(nrow(p)) > .15, ]
keep(p[sample(nrow(p)), ], "panel.csv")
