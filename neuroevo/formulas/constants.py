"""Tracing that keeps a formula's numbers and tables out of its program.

Formulas that differ only in those then share one program. So they share a kernel, and their runs
can be a pack, whatever Python the user wrote around the numbers.
"""

from collections.abc import Callable
from typing import Any

from neuroevo.digests import state_of
from neuroevo.errors import require
from neuroevo.formulas.program import Program
from neuroevo.formulas.tracing import Trace, Value, pointing_at_the_users_line
from neuroevo.lazy import np

MAX_TABLE_NUMBERS = 1 << 24  # places in them are float32


class Constants:
    """The input `("constant", i)` is `array()[i]`, and `take` reads that from `len(numbers)` on."""

    def __init__(self) -> None:
        self.numbers: list[float] = []
        self._starts: dict[bytes, int] = {}  # of each column, by its content
        self._length = 0

    def array(self) -> Any:
        return np.concatenate([self.numbers, *map(np.frombuffer, self._starts)])

    def start_of(self, column: Any) -> int:
        if (content := column.tobytes()) not in self._starts:
            self._starts[content] = self._length
            self._length += len(column)
            require(
                self._length <= MAX_TABLE_NUMBERS,
                f"The tables of ops.take hold at most {MAX_TABLE_NUMBERS:,} numbers in all.",
            )
        return self._starts[content]

    def traced(self, outputs_of: Callable[[Trace], Any], *watched: Any) -> Program:
        """A second trace shows up code that changes what is `watched`, or does something else."""
        before, found = len(self.numbers), []
        for trace in (_Lifting(self), _Lifting(self)):
            del self.numbers[before:]
            with pointing_at_the_users_line():
                program = trace.program(outputs_of(trace))
            found.append((program, repr(self.numbers), state_of(*watched)))
        require(
            found[0] == found[1],
            "This code runs once, to be compiled, but it does something else when it is called "
            "again. Take all randomness from draws, and keep all that changes in the state.",
        )
        return program


class _Lifting(Trace):
    def __init__(self, constants: Constants) -> None:
        super().__init__()
        self._constants = constants

    def take(self, column: Any, index: Value) -> Value:
        return self.record("take", index + self._constants.start_of(column))

    def _constant(self, number: float) -> Value:
        # Equal numbers stay apart, or a chance coincidence would change the program.
        self._constants.numbers.append(number)
        return self.input(("constant", len(self._constants.numbers) - 1))

    def _truth(self, holds: bool) -> Any:
        return self._constant(float(holds)) != 0
