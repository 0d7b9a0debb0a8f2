"""The default method: a regularized autoencoder that finds its own start, size and balance."""
