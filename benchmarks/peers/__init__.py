"""Other evolution libraries, each set up to run a `Workload` as fast as it can.

Each module offers `start(workload, seed=0, device="cpu", **settings) -> Search`, which also
evaluates the first population. Import a module only when it is needed: the libraries are optional.
"""

from typing import Protocol

PEERS = {
    "evosax": "benchmarks.peers.evosax_ga",
    "EvoTorch": "benchmarks.peers.evotorch_ga",
    "EvoX": "benchmarks.peers.evox_de",
    "PyGAD": "benchmarks.peers.pygad_ga",
}


class Search(Protocol):
    """All runs of one workload, in progress."""

    def advance(self, generations: int) -> None:
        """Run whole generations and wait for them. Only the first call with a count may compile."""

    def best_loss(self) -> float:
        """Return the median over runs of the lowest loss so far."""
