"""What is learned from the data, and how a chunk of rows becomes a block of the design."""
