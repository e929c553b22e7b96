"""Forecasts and orders."""

PUBLISHED = []
