"""Work that starts from a config and ends in a folder."""
