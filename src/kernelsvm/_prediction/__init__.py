"""Fitted functions at new points, and the vote among them."""
