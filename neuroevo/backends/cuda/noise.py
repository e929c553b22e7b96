"""Random tensors on the card, as `operators.sampling.noise` defines them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, draws, launch, to_int64

INDIVIDUALS, GENES = tl.constexpr(4), tl.constexpr(256)  # per program


def noise(seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
    values = seed.new_empty(len(seed), count, genes, dtype=torch.float32)
    programs = len(seed) * triton.cdiv(count, INDIVIDUALS.value) * triton.cdiv(genes, GENES.value)
    launch(fill_noise, programs, seed, generation, values, count, genes, law == "normal")
    return values


def stream_key(seed: Tensor, generation: Tensor, stream: int) -> Tensor:
    keys = torch.empty_like(seed)
    launch(fill_keys, len(seed), seed, generation, keys, stream, num_warps=1)
    return keys


@triton.jit(do_not_specialize=["stream"])
def fill_keys(seed: Array, generation: Array, keys: Array, stream: tl.int32) -> None:
    run = tl.program_id(0)
    key = draws.generation_key(tl.load(seed + run), tl.load(generation + run))
    tl.store(keys + run, draws.draw(key, stream))


@triton.jit(do_not_specialize=["count", "genes"])
def fill_noise(
    seed: Array,
    generation: Array,
    values: Array,
    count: tl.int32,
    genes: tl.int32,
    normal: tl.constexpr,
) -> None:
    spans, blocks = tl.cdiv(genes, GENES), tl.cdiv(count, INDIVIDUALS)
    block = tl.program_id(0) // spans
    run = to_int64(block // blocks)
    individual = block % blocks * INDIVIDUALS + tl.arange(0, INDIVIDUALS)[:, None]
    key = draws.generation_key(tl.load(seed + run), tl.load(generation + run))
    key = draws.draw(key, individual)
    first = tl.program_id(0) % spans * GENES
    last = tl.minimum(first + GENES, genes)
    while first < last:
        gene = first + tl.arange(0, WARP)[None, :]
        value = draws.unit(draws.draw(key, gene))
        if normal:
            value = draws.normal(value)
        inside = (individual < count) & (gene < genes)
        tl.store(values + (run * count + individual) * genes + gene, value, inside)
        first += WARP
