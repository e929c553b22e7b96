"""A generation's bookkeeping: the counters, the champion, and when a run stops."""

from neuroevo.formulas.primitives import Array, where

INFINITY = float("inf")

STOP_REASONS = (
    "running",
    "generations",
    "patience",
    "diversity",
    "target",
    "evaluations",
    "overflow",
    "converged",  # which the engine finds, not `stop_reason`
)
RUNNING, GENERATIONS, PATIENCE, DIVERSITY, TARGET, EVALUATIONS, OVERFLOW, CONVERGED = range(8)


def observed(
    before: Array, loss: Array, score: Array, diversity: Array, scored: Array, failed: Array
) -> tuple[Array, Array]:
    """Whether the generation's leader is the new champion, and the `Tally` that follows `before`.

    `scored` individuals were evaluated, of which `failed` had no finite loss.
    """
    generation, evaluations, overflows, _, _, champion_loss, champion_score, found_at = before
    better = (score < champion_score) & (loss < INFINITY)
    return better, (
        generation + 1,
        evaluations + scored,
        overflows + failed,
        loss,
        diversity,
        where(better, loss, champion_loss),
        where(better, score, champion_score),
        where(better, generation + 1, found_at),
    )


def stop_reason(tally: Array, limits: Array) -> Array:
    """An index into STOP_REASONS. Being derived, not stored, it lets a run take a later stop."""
    generation, evaluations, _, loss, diversity, champion_loss, _, champion_generation = tally
    generations, patience, budget, target, least_diversity = limits
    reason = where(generation >= generations, GENERATIONS, generation * 0 + RUNNING)
    reason = where(evaluations >= budget, EVALUATIONS, reason)
    reason = where(generation - champion_generation >= patience, PATIENCE, reason)
    reason = where(diversity <= least_diversity, DIVERSITY, reason)
    reason = where(loss <= target, TARGET, reason)
    return where((loss < INFINITY) | (champion_loss < INFINITY), reason, OVERFLOW)
