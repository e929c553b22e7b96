"""Other evolution libraries, each set up to run a `Workload` as fast as it can.

Each module offers `start(workload, seed=0, device="cpu", **settings) -> Search`, which also
evaluates the first population. Import a module only when it is needed: the libraries are optional.
"""

PEERS = {
    "evosax": "benchmarks.peers.evosax_ga",
    "EvoTorch": "benchmarks.peers.evotorch_ga",
    "EvoX": "benchmarks.peers.evox_de",
    "PyGAD": "benchmarks.peers.pygad_ga",
}
