"""Commands and classes as whole processes: their time, their memory, and kills."""

PUBLISHED = ["timing", "overheads", "busy", "kills"]
