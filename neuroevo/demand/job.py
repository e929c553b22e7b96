"""A resolved config of `neuroevo forecast` as checked dataclasses. Importing this is quick."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from neuroevo.data.tables import ReadOptions
from neuroevo.demand.forecast.settings import ForecastSettings
from neuroevo.demand.sales import Columns, SalesOptions
from neuroevo.errors import require
from neuroevo.jobs.job import flattened, keys_of, section


@dataclass(frozen=True)
class ForecastJob:
    files: list[Path]  # each may be a pattern
    reading: ReadOptions
    sales: SalesOptions
    settings: ForecastSettings
    out: Path
    config: dict[str, Any]

    @classmethod
    def from_config(cls, config: Mapping[str, Any], out: Path) -> Self:
        require(
            config.get("file") not in (None, []),
            "Name a file of sales, as in: neuroevo forecast sales.xlsx horizon=12",
        )
        is_list = isinstance(config["file"], list)
        files = [
            Path(str(f)).expanduser() for f in (config["file"] if is_list else [config["file"]])
        ]
        absolute = [str(file.absolute()) for file in files]
        sales = keys_of(SalesOptions, config)
        sales["columns"] = section(Columns, "columns", config)
        return cls(
            files,
            ReadOptions(**keys_of(ReadOptions, config)),
            SalesOptions(**sales),
            ForecastSettings(**keys_of(ForecastSettings, config)),
            out,
            {**config, "file": absolute if is_list else absolute[0], "out": str(out)},
        )

    def identity(self, freq: str) -> dict[str, Any]:
        """What must stay the same in one folder. The rest shows in the data, or changes nothing."""
        settings = asdict(self.settings) | {"horizon": self.settings.horizon_for(freq)}
        del settings["device"], settings["backend"]
        labels = {key: getattr(self.sales.columns, key) for key in ("name", "group")}
        return flattened({"freq": freq, "until": self.sales.until, "columns": labels} | settings)
