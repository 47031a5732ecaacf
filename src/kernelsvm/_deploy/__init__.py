"""Fitted models for use elsewhere: converted, compressed, or called from compiled code."""
