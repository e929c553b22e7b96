"""Watching work while it runs."""

from pathlib import Path

EVENTS = "events.out.tfevents"  # how the name of a file must start, for TensorBoard to read it


def event_files(folder: Path) -> list[Path]:
    return list(folder.glob(f"{EVENTS}.*"))
