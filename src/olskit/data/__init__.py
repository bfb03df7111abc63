"""Sources: whatever holds the rows, behind one way to run a pass over them."""
