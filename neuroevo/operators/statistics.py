"""A generation's statistics and champion as tensor ops."""

from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.state import Progress, Scores, Tally


def observe(scores: Scores, before: Progress) -> tuple[Progress, Tensor]:
    """The progress after these scores, and a row of history."""
    loss, new = scores.loss.clone(), scores.new_losses
    counted = torch.arange(new.shape[1], device=new.device) < scores.counted[:, None]
    spread, failed = diversity(scores.sample).to(loss.dtype), (new.isinf() & counted).sum(1)
    better, tally = formulas.progress.observed(
        before.tally, loss, scores.score, spread, scores.evaluations, failed
    )
    champion = torch.where(better[:, None], scores.contender, before.champion)
    mean = scores.losses.nan_to_num(posinf=torch.nan).nanmean(1, dtype=torch.float64)
    row = torch.stack([loss, mean.to(loss.dtype), scores.score, spread], 1)
    return Progress(Tally(*tally), champion), row


def diversity(genomes: Tensor) -> Tensor:
    """The standard deviation of a gene across the population, as a root mean square over genes."""
    sample = genomes.double() - genomes[:, :1]  # so that equal genomes give exactly 0
    variance = sample.sub_(sample.mean(1, keepdim=True)).square_().mean((1, 2))
    return variance.to(genomes.dtype).sqrt()
