"""Dense linear algebra that can be interrupted, and conjugate gradients."""
