"""Networks that are fitted to rows."""

PUBLISHED = [
    "throughput --rounds 5 --seconds 0.25",
    "convergence",
    "cliffs",
    "accuracy --data {data}",
    "proben1 --data {data}",
    "one_second",
]
