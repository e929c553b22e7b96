"""Demand forecasting: a file of sales in, a forecast for every product out."""
