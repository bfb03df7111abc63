"""The fitted model: assembling it, asking it questions, and saving it."""
