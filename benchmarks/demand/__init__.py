"""Forecasts and orders."""

PUBLISHED = [
    "forecasting accuracy --data {data}",
    "forecasting speed --data {data}",
    "forecasting scaling --data {data} --sets hospital",
    "ordering replays --data {data}",
    "ordering speed --data {data}",
]
