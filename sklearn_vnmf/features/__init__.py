"""Derivatives, pooling, embeddings and pretrained networks."""
