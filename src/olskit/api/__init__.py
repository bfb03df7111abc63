"""The fronts that `import olskit` gives. Each hands over to the layer that does the work."""
