"""The names of TensorBoard's files, for code that must not wait for its import."""

from pathlib import Path

EVENTS = "events.out.tfevents"  # how the name of a file must start, for TensorBoard to read it


def event_files(folder: Path) -> list[Path]:
    return list(folder.glob(f"{EVENTS}.*"))
