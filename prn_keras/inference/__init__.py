"""A trained model at work: embeddings, recognition and explanations."""
