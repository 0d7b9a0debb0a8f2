"""The autoencoders: how each method fits, and how it then scores."""
