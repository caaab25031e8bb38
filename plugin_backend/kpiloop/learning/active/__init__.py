"""Active learning: which incidents to ask an expert about."""
