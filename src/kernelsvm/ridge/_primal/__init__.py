"""Ridge regression solved for the weights of the features."""
