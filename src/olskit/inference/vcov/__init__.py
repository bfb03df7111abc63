"""The covariances: a meat in each file, and the choice among them."""
