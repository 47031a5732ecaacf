"""Cross-validated search for the parameters of an SVM."""
