"""Settings, batches, the paper's stages, and the one loop that trains them."""
