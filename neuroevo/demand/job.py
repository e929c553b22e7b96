"""A resolved config of `forecast` or `order` as checked dataclasses. Importing this is quick."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from neuroevo.data.tables import ReadOptions
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.ordering.settings import Costs, OrderSettings, StockColumns
from neuroevo.demand.sales import Columns, SalesOptions
from neuroevo.errors import require
from neuroevo.jobs.job import flattened, keys_of, section


@dataclass(frozen=True)
class SalesJob:
    files: list[Path]  # each may be a pattern
    reading: ReadOptions
    sales: SalesOptions
    out: Path
    config: dict[str, Any]

    @classmethod
    def _of(cls, config: Mapping[str, Any], out: Path, example: str, **own: Any) -> Self:
        require(config.get("file") not in (None, []), f"Name a file of sales, as in: {example}")
        is_list = isinstance(config["file"], list)
        files = [
            Path(str(f)).expanduser() for f in (config["file"] if is_list else [config["file"]])
        ]
        absolute = [str(file.absolute()) for file in files]
        sales = keys_of(SalesOptions, config)
        sales["columns"] = section(Columns, "columns", config)
        reading = ReadOptions(**keys_of(ReadOptions, config))
        config = {**config, "file": absolute if is_list else absolute[0], "out": str(out)}
        return cls(files, reading, SalesOptions(**sales), out, config, **own)


@dataclass(frozen=True)
class ForecastJob(SalesJob):
    settings: ForecastSettings

    @classmethod
    def from_config(cls, config: Mapping[str, Any], out: Path) -> Self:
        settings = ForecastSettings(**keys_of(ForecastSettings, config))
        return cls._of(config, out, "neuroevo forecast sales.xlsx horizon=12", settings=settings)

    def identity(self, freq: str) -> dict[str, Any]:
        """What must stay the same in one folder. The rest shows in the data, or changes nothing."""
        settings = asdict(self.settings) | {"horizon": self.settings.horizon_for(freq)}
        del settings["device"], settings["backend"]
        labels = {key: getattr(self.sales.columns, key) for key in ("name", "group")}
        return flattened({"freq": freq, "until": self.sales.until, "columns": labels} | settings)


@dataclass(frozen=True)
class OrderJob(SalesJob):
    stock: Path
    settings: OrderSettings

    @classmethod
    def from_config(cls, config: Mapping[str, Any], out: Path) -> Self:
        example = "neuroevo order sales.xlsx stock=stock.xlsx lead_time=2weeks"
        require(isinstance(config.get("stock"), str), f"Name one file of stock, as in: {example}")
        stock, keys = Path(config["stock"]).expanduser(), keys_of(OrderSettings, config)
        keys["costs"] = section(Costs, "costs", config)
        keys["stock_columns"] = section(StockColumns, "stock_columns", config)
        config = {**config, "stock": str(stock.absolute())}
        return cls._of(config, out, example, stock=stock, settings=OrderSettings(**keys))

    def identity(self) -> dict[str, Any]:
        """What must stay the same in one folder, beside the data."""
        return flattened(
            {k: v for k, v in self.config.items() if k not in ("file", "stock", "out")}
        )
