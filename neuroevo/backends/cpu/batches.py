"""Scoring and breeding on their own, for algorithms whose other steps run in torch."""

import numpy as np

from neuroevo.backends.cpu import crew
from neuroevo.backends.cpu.compiling import entry_point
from neuroevo.backends.cpu.generations import Desk
from neuroevo.backends.cpu.scoring import Scorer, score_group


@entry_point
def score_all(
    board: np.ndarray,
    scorer: Scorer,
    genomes: np.ndarray,
    dataset: np.ndarray,
    slots: np.ndarray,
    losses: np.ndarray,
    desk: Desk,
) -> None:
    """One thread's part of scoring `genomes`, `[runs, individuals, genes]`, `slots` at a time."""
    groups = -(-genomes.shape[1] // len(slots))
    while True:
        task = crew.claim(board)
        if task < 0:
            break
        run, first = task // groups, task % groups * len(slots)
        some = slots[: genomes.shape[1] - first]
        own, results = genomes[run][first:], losses[run][first:]
        score_group(scorer, dataset[run], own, some, results, desk.sums, desk.scratch)
