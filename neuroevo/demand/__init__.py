"""From a shop's sales to its forecasts."""
