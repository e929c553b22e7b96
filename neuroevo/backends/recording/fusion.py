"""Which operations share a loop, in which order the loops run, and where their tensors lie."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from neuroevo.backends.recording.operations import Access, Buffer, Call, Operation, Pointwise

ALIGNMENT = 64  # bytes, a cache line


@dataclass(eq=False)
class Loop:
    """Operations of one shape. Results in buffers that are not `stored` stay in registers."""

    operations: list[Pointwise] = field(default_factory=list)
    stored: set[Buffer] = field(default_factory=set)

    @property
    def accesses(self) -> list[Access]:
        return [access for each in self.operations for access in each.accesses]


Stage = Loop | Call


@dataclass
class Schedule:
    """`once` prepares what does not change while `repeated` runs again and again."""

    once: list[Stage]
    repeated: list[Stage]
    places: dict[Buffer, int]  # in a memory of `size` bytes
    size: int


def scheduled(operations: Sequence[Operation], carried: set[Buffer]) -> Schedule:
    """The `carried` buffers hold the inputs, and take them from each repetition to the next."""
    operations = _needed(operations, carried)
    repeats = _repeating(operations, carried)
    once = _stages([each for each in operations if each not in repeats])
    repeated = _stages([each for each in operations if each in repeats])
    users: dict[Buffer, list[Stage]] = defaultdict(list)
    for stage in (*once, *repeated):
        for buffer in _buffers(stage.accesses):
            users[buffer].append(stage)
    for buffer, stages in users.items():
        for stage in stages:
            if isinstance(stage, Loop) and (len(stages) > 1 or buffer in carried):
                stage.stored.add(buffer)
    lasting = carried | {each for stage in once for each in _in_memory(stage)}
    return Schedule(once, repeated, *_placed(repeated, lasting))


def _needed(operations: Sequence[Operation], carried: set[Buffer]) -> list[Operation]:
    read, needed = set(carried), []
    for each in reversed(operations):
        if isinstance(each, Call) or each.target.buffer in read:
            read.update(_buffers(each.accesses))
            needed.append(each)
    return needed[::-1]


def _repeating(operations: Sequence[Operation], carried: set[Buffer]) -> set[Operation]:
    """The calls, and whatever touches a buffer that changes."""
    touched = {each: _buffers(each.accesses) for each in operations}
    written = {each: _buffers(at for at in each.accesses if at.writes) for each in operations}
    changing = carried & {buffer for buffers in written.values() for buffer in buffers}
    while True:
        known, repeats, seen = len(changing), set(), set[Buffer]()
        for each in operations:
            # A write after a repeated read changes what that finds the next time.
            rewrites = not seen.isdisjoint(written[each])
            if isinstance(each, Call) or rewrites or not changing.isdisjoint(touched[each]):
                repeats.add(each)
                seen.update(touched[each])
                changing.update(written[each])
        if len(changing) == known:
            return repeats


def _stages(operations: Sequence[Operation]) -> list[Stage]:
    """Each operation goes as early as it can, unless it can wait and join one that needs it."""
    gaps = _gaps(operations)
    levels = dict.fromkeys(operations, 0)
    reductions: dict[object, tuple[bool, ...]] = {}
    for each in operations:
        if isinstance(each, Pointwise) and any(axes := each.reduced):
            # The axes that a loop reduces decide its order, so it has one set of them.
            while reductions.setdefault((levels[each], each.target.shape), axes) != axes:
                levels[each] += 1
        for later, gap in gaps[each].items():
            levels[later] = max(levels[later], levels[each] + gap)
    for each in reversed(operations):
        if gaps[each] and isinstance(each, Pointwise) and not any(each.reduced):
            level, gap = min((levels[later] - gap, gap) for later, gap in gaps[each].items())
            levels[each] = levels[each] if gap else level

    stages: dict[object, Stage] = {}
    for each in sorted(operations, key=levels.__getitem__):
        if isinstance(each, Call):
            stages[each] = each
        elif isinstance(loop := stages.setdefault((levels[each], each.target.shape), Loop()), Loop):
            loop.operations.append(each)
    return list(stages.values())


def _gaps(operations: Sequence[Operation]) -> dict[Operation, dict[Operation, int]]:
    """The operations that must follow each: with 0 if that may be in the same loop, else 1."""
    gaps: dict[Operation, dict[Operation, int]] = {each: {} for each in operations}
    reads: dict[Buffer, list[tuple[Operation, Access]]] = defaultdict(list)
    writes: dict[Buffer, list[tuple[Operation, Access]]] = defaultdict(list)
    last_call = None
    for each in operations:
        accesses = each.accesses
        for access in accesses:
            buffer = access.view.buffer
            for earlier, its in writes[buffer] + reads[buffer] if access.writes else writes[buffer]:
                in_step = access.in_step and its.in_step
                if in_step and access.view == its.view:
                    gaps[earlier].setdefault(each, 0)
                elif not in_step or access.view.overlaps(its.view):
                    gaps[earlier][each] = 1
        for access in accesses:
            (writes if access.writes else reads)[access.view.buffer].append((each, access))
        if isinstance(each, Call):  # which may have effects that are not seen here
            if last_call:
                gaps[last_call][each] = 1
            last_call = each
    return gaps


def _placed(stages: Sequence[Stage], lasting: set[Buffer]) -> tuple[dict[Buffer, int], int]:
    """A buffer that is no longer needed passes its place on, while that is still in cache."""
    used = [_in_memory(stage) for stage in stages]
    last_use = {buffer: turn for turn, buffers in enumerate(used) for buffer in buffers}
    places: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    size = 0
    for turn, buffers in enumerate([list(lasting), *used], start=-1):
        rooms = {each: each.size + -each.size % ALIGNMENT for each in buffers}
        for buffer, room in rooms.items():
            if buffer not in places and free[room]:
                places[buffer] = free[room].pop()
            elif buffer not in places:
                places[buffer], size = size, size + room
        for buffer, room in rooms.items():
            if buffer not in lasting and last_use[buffer] == turn:
                free[room].append(places[buffer])
    return places, size


def _in_memory(stage: Stage) -> list[Buffer]:
    buffers = [each for each in _buffers(stage.accesses) if each.constant is None]
    return [each for each in buffers if isinstance(stage, Call) or each in stage.stored]


def _buffers(accesses: Iterable[Access]) -> list[Buffer]:
    return list(dict.fromkeys([each.view.buffer for each in accesses]))
