"""The progress bar, which shows on a terminal only."""

from typing import Any

from tqdm import tqdm


def progress_bar(unit: str, total: int | None, done: int = 0) -> Any:
    return tqdm(total=total, initial=done, unit=f" {unit}s", disable=None, leave=False)
