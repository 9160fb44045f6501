"""Charts that diagnose a clustering: scores by K, silhouettes, dendrograms and stability."""
