"""What a design learns from the rows: levels, groups, centres and knots."""
