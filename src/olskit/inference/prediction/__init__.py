"""The spread and shape of the errors, learned from the residuals for prediction intervals."""
