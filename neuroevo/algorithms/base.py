"""What an algorithm is: its settings as fields, and its steps as pure methods over a state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

from neuroevo.algorithms.bounds import Interval, check_interval, clamped, pack_box
from neuroevo.algorithms.integers import check_integers, least_noise, whole_genes
from neuroevo.errors import as_plain_values, is_number, require, require_integer
from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.selection import individual_keys
from neuroevo.operators.variation import first_genomes
from neuroevo.state import Box, Node, Population, Runs

MAX_POPULATION = 1 << 27
DOUBLINGS = 9  # of the population. Later restarts keep its size


class Generation:
    """The generation that is being made, and its random numbers.

    Each call gives new ones, `[runs, population, genes]` unless told otherwise. They follow from
    the seed, the generation and the order of the calls, so a run repeats, packs and resumes.
    """

    running: Tensor | None = None  # if some runs may have stopped: change none of those in place

    def __init__(self, number: Tensor, runs: Runs, backend: Any, population: int) -> None:
        self.number, self.runs, self.backend = number, runs, backend
        self._population, self._calls = population, 0

    def uniform(self, count: int | None = None, width: int | None = None) -> Tensor:
        return self._noise("uniform", count, width)

    def normal(self, count: int | None = None, width: int | None = None) -> Tensor:
        return self._noise("normal", count, width)

    def keys(self, count: int) -> Tensor:
        """`[runs, count]`: a key for each individual, for formulas to draw from."""
        return individual_keys(self.runs.seed, self.number, count)

    def key(self, stream: int) -> Tensor:
        """`[runs]`: one key for the whole generation."""
        key: Tensor = self.backend.stream_key(self.runs.seed, self.number, stream)
        return key

    def _noise(self, law: str, count: int | None, width: int | None) -> Tensor:
        seed, task = self.runs.seed, self.backend.task
        seed = formulas.draws.draw(seed, -self._calls) if self._calls else seed
        self._calls += 1
        shape = (count or self._population, width or task.genes)
        return self.backend.noise(seed, self.number, *shape, law).to(task.dtype)


class Usage(NamedTuple):
    """What one generation evaluates."""

    asked: int | None  # how many of the genomes from `ask`, from the first on. None is all
    rivals: int  # how many of the state's `tell` compares with them. Noise has those scored again


class Solutions(NamedTuple):
    """The candidates for a result that is a set."""

    genomes: Tensor  # [runs, count, genes]
    losses: Tensor  # [runs, count, numbers], with +inf where there is none
    names: tuple[str, ...]  # of those numbers
    reference: Tensor  # [runs, losses]: where a solution is worth nothing
    grid: Tensor | None = None  # of an archive, [runs, 3, measures]: lows, highs and cells


@dataclass(frozen=True, kw_only=True)
class Algorithm(Node):
    """A subclass is a frozen dataclass with a `State`, and with `init`, `ask` and `tell`.

    Those are called on a copy that stands for a whole pack of runs, in which each field of type
    `float` is a tensor `[runs, 1, 1]`. Runs whose other fields differ go into different packs.
    """

    name: ClassVar[str]  # on the command line
    State: ClassVar[Any] = Population  # a named tuple of tensors, with `genomes` and their `losses`
    START: ClassVar[tuple[float, float]] = (-1.0, 1.0)  # where the bounds do not decide
    SMALLEST_POPULATION: ClassVar[int] = 2
    USES_GRADIENTS: ClassVar[bool] = False
    HOLDS_MEAN_ONLY: ClassVar[bool] = False  # as its state's one genome
    RANKED: ClassVar[bool] = False  # whether a state holds the best first
    KEEPS_BOUNDS: ClassVar[bool] = False  # or else what `ask` returns is clamped
    DITHERED: ClassVar[bool] = True  # whether the whole genes from `ask` get their `least_noise`
    STATISTICS: ClassVar[tuple[str, ...]] = ()  # of its own, which `statistics` gives
    FINDS_SET: ClassVar[bool] = False  # of `solutions`, whose worth is its first statistic
    VARYING: ClassVar[tuple[str, ...]] = ()  # fields beside the floats that a pack's runs differ in
    SHARED: ClassVar[tuple[str, ...]] = ()  # floats that they may not differ in

    # Of a pack:
    box: ClassVar[Box]
    least_noise: ClassVar[Tensor | None] = None  # by gene, if some are whole, and 0 for the rest
    capturable: ClassVar[bool] = False  # whether a step never talks to the host, as in a CUDA graph
    own_evaluations: ClassVar[int] = 0  # that `ask` makes itself

    population: int = 64
    start_range: Interval | None = None
    bounds: Interval | None = None
    integers: bool | Sequence[int] = False
    restarts = 0  # a subclass that is to have any makes this a field

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", f"{cls.__module__}.{cls.__qualname__}")

    def __post_init__(self) -> None:
        require(
            "__dataclass_fields__" in vars(type(self)),
            f"Put @dataclass(frozen=True) above class {type(self).__name__}.",
        )
        bounds = check_interval("bounds", self.bounds)
        start_range = check_interval("start_range", self.start_range, within=bounds)
        as_plain_values(self, bounds=bounds, start_range=start_range)
        as_plain_values(self, integers=self.integers or False)  # as are null and []
        check_integers(self.integers)
        require_integer("algorithm.restarts", self.restarts, 0)
        least = self.SMALLEST_POPULATION
        require_integer("algorithm.population", self.population, least, MAX_POPULATION)
        for key in self._floats():
            value = getattr(self, key)
            require(isinstance(value, int | float), f"algorithm.{key}={value} must be a number.")

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Any:
        """The state after generation 0: `[runs, population, genes]` and `[runs, population]`."""
        raise NotImplementedError

    def ask(self, state: Any, generation: Generation) -> tuple[Tensor, Any]:
        """Genomes to score, and notes of any kind that `tell` gets back."""
        raise NotImplementedError

    def tell(self, state: Any, genomes: Tensor, losses: Tensor, notes: Any) -> Any:
        """The next state. A loss that was not finite is +inf."""
        raise NotImplementedError

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        """Generation 0: the `known` genomes, `[runs, count, genes]`, and then random ones."""
        keys = generation.keys(self.population)
        return self._with_known(first_genomes(keys, generation.backend.task.genes, self.box), known)

    def centre(self, state: Any) -> Tensor | None:
        """The mean of its distribution, `[runs, 1, genes]`, if it has one."""
        return self.rounded(clamped(state.mean, self.box)) if "mean" in state._fields else None

    def rounded(self, genomes: Tensor, generation: Generation | None = None) -> Tensor:
        """With whole numbers where they belong: the nearest, after a `generation`'s noise."""
        if self.least_noise is None:
            return genomes
        noise = self.least_noise * generation.normal(genomes.shape[1]) if generation else 0
        whole = clamped((genomes + noise).round() + 0, self.box)  # -0 + 0 is 0
        return torch.where(self.least_noise > 0, whole, genomes)

    def restarted(self, times: int) -> Self:
        """The settings after that many restarts."""
        population = self.population << min(times, DOUBLINGS)
        require(
            population <= MAX_POPULATION,
            f"Restarts would double the population to {population:,}, over the limit of "
            f"{MAX_POPULATION:,}. Use fewer algorithm.restarts, or a smaller algorithm.population.",
        )
        return replace(self, population=population) if times else self

    def statistics(self, state: Any, generation: Generation) -> Tensor:
        """`[runs, STATISTICS]`, for the history."""
        raise NotImplementedError

    def solutions(self, state: Any) -> Solutions:
        raise NotImplementedError

    def chosen(self, losses: Tensor, backend: Any) -> Tensor:
        """Which of the solutions with these losses make the result, `[runs, count]`."""
        raise NotImplementedError

    def continues(self, found: Any) -> bool:
        """Whether these settings measure solutions as those of this saved set were."""
        return True

    def check_numbers(self, numbers: int) -> None:
        """Refuse a score of this many numbers. Several make losses `[runs, count, numbers]`."""
        require(
            numbers == 1,
            f"Candidates need one loss each for algorithm={self.name}, but have {numbers:,}. "
            "Reduce over the genes only, as in (x**2).sum(1). For several losses, use "
            "algorithm=nsga2.",
        )

    def task_for(self, task: Any) -> Any:
        """What it scores on, when the user has chosen this task."""
        return task

    def whole_generations(self, backend: Any) -> Callable[..., None] | None:
        """The backend's own loop for this algorithm, if it has one."""
        return None

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> "Algorithm":
        """The copy that stands for these runs, which have one `shape()`."""
        keys = [key for key in cls._floats() if key not in cls.SHARED]
        numbers = columns(([getattr(run, key) for key in keys] for run in runs), task)
        tensors = dict(zip(keys, numbers[:, :, None, None], strict=True))
        return runs[0].with_attributes(box=pack_box(runs, task), **tensors)

    def shape(self) -> tuple[object, ...]:
        """Runs can be a pack when this is equal."""
        varying = {"start_range", "bounds", *self.VARYING, *self._floats()} - {*self.SHARED}
        values = (getattr(self, each.name) for each in fields(self) if each.name not in varying)
        return (type(self), *(each if callable(each) else repr(each) for each in values))

    def state_type(self) -> Any:
        return self.State

    def usage(self) -> Usage:
        return Usage(None, self.population)

    def individuals(self) -> int:
        """How many genomes' worth of memory a generation holds."""
        return 2 * self.population

    def passes(self) -> int:
        """At most how many scores' worth of work an individual takes in a generation."""
        return 1

    def check_size(self, genes: int, room: int) -> int:
        """Refuse what cannot work with `room` for that many numbers. Returns how many it needs
        beside the individuals."""
        for key in ("bounds", "start_range"):
            for end in getattr(self, key) or ():
                require_per_gene(key, end, genes)
        whole_genes(self.integers, genes)
        return 0

    def usual(self) -> dict[str, Any]:
        """The settings that are left to the bounds, with their values where there are none."""
        return {} if self.start_range else {"start_range": self.START}

    def headcount(self, count_or_share: float) -> int:
        if 0 < count_or_share < 1:
            return max(1, round(count_or_share * self.population))
        return int(count_or_share)

    @classmethod
    def _floats(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.type in (float, "float")]

    def _with_known(self, genomes: Tensor, known: Tensor | None) -> Tensor:
        if known is not None:
            genomes[:, : known.shape[1]] = clamped(known, self.box)
        return genomes

    def _check_headcount(self, key: str, low: int, high: int) -> None:
        value = getattr(self, key)
        require(
            is_number(value) and (0 < value < 1 or (value == int(value) and low <= value <= high)),
            f"algorithm.{key}={value} must be a count from {low} to {high}, "
            "or a share of the population below 1.",
        )


def packed(runs: Sequence[Algorithm], task: Any) -> Algorithm:
    kind = type(runs[0])
    algorithm = kind.pack(runs, task)
    if (whole := whole_genes(runs[0].integers, task.genes)).any():
        noise = columns([least_noise(whole, task.genes).tolist()], task).T
        algorithm = algorithm.with_attributes(least_noise=noise.repeat(len(runs), 1, 1))
    if kind.__module__.startswith(f"{__package__}.") or "capturable" in vars(kind):
        return algorithm
    return algorithm.with_attributes(capturable=False)  # it may have changed the steps it inherits


def first_loss(losses: Tensor) -> Tensor:
    """`[runs, count]`, also where a score is several numbers."""
    return losses if losses.ndim == 2 else losses[:, :, 0]


def require_per_gene(key: str, values: object, genes: int) -> None:
    count = len(values) if isinstance(values, tuple) else genes
    require(
        count == genes,
        f"algorithm.{key} has values for {count:,} genes, but there are {genes:,}. "
        "Give one for each gene, or one for all.",
    )


def columns(rows: Iterable[Sequence[float]], task: Any, dtype: Any = None) -> Tensor:
    """A row of numbers for each run as `[numbers, runs]`, on the task's device."""
    return torch.tensor(list(rows), dtype=dtype or task.dtype).T.contiguous().to(task.device)
