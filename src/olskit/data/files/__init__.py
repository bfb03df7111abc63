"""Finding files, and the formats whose columns come typed."""
