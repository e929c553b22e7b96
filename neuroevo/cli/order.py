"""neuroevo order"""

from omegaconf import DictConfig

from neuroevo.cli.forecast import split_sales_arguments
from neuroevo.cli.hydra_app import hydra_job, launch, resolved
from neuroevo.demand.job import OrderJob


def run(arguments: list[str]) -> None:
    launch(order_one, "order", *split_sales_arguments(arguments))


def order_one(config: DictConfig) -> float | None:
    """Hydra's task. It returns the replay's cost."""
    with hydra_job() as (out, _):
        job = OrderJob.from_config(resolved(config), out)

        from neuroevo.demand.commands import order  # slow to import, so mistakes come first
        from neuroevo.demand.output.terminal import describe_order

        result = order(job)
        print(describe_order(result, out))
    loss: float | None = result["loss"]
    return loss
