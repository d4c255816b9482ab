"""Fitted models, and the estimators around them."""
