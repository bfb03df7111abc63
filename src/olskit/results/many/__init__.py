"""Many fits from one call: for each group, each response, or each window."""
