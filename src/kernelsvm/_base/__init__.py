"""The scikit-learn protocol, and the checks on parameters and data."""
