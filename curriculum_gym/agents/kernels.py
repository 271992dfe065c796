"""Matrix products, and which kind this machine should use.

Every choice depends on the hardware and the sizes alone, never on a timing, so that a seed gives
the same run twice.
"""

import functools
import importlib
import platform
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch as th

from curriculum_gym.errors import CurriculumWarning

PRECISIONS = ("auto", "float32", "bfloat16")

# Multiply-adds in one pass of the critics. Below this, the fixed cost of calling a bfloat16
# kernel outweighs its speed.
_BFLOAT16_BREAK_EVEN = 2e7
# The same for one float32 product through oneDNN.
_ONEDNN_BREAK_EVEN = 2e6
# The sparse products win at any size, but below this by too little to repay loading Numba.
_SPARSE_BREAK_EVEN = 2e7

Product = Callable[[th.Tensor, th.Tensor, th.Tensor], object]


class Kernel(NamedTuple):
    """How the hidden layers multiply: in which type, and whether zeros are skipped."""

    dtype: th.dtype
    sparse: bool

    def __str__(self) -> str:
        return str(self.dtype).removeprefix("torch.") + (", sparse" if self.sparse else "")


@functools.cache
def cpu_description() -> str:
    """Return text that names the CPU's vendor and, on Linux, its instruction sets."""
    try:
        return Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    except OSError:
        return platform.processor()


def has_bfloat16(device: th.device) -> bool:
    """Say whether ``device`` multiplies bfloat16 matrices in hardware."""
    if device.type == "cuda":
        return th.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not th.backends.mkldnn.is_available():
        return False
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu_description().split())


def choose_dtype(precision: str, device: th.device, multiply_adds: int) -> th.dtype:
    """Return the type of the hidden layers' products, given the size of one critic pass."""
    if precision == "auto":
        pays = device.type == "cpu" and multiply_adds >= _BFLOAT16_BREAK_EVEN
        return th.bfloat16 if pays and has_bfloat16(device) else th.float32
    if precision == "float32":
        return th.float32
    if not has_bfloat16(device):
        warnings.warn(
            f"No bfloat16 instructions were found on this {device.type}, so precision='bfloat16' "
            "may be much slower than float32. Use precision='auto'.",
            CurriculumWarning,
            stacklevel=2,
        )
    return th.bfloat16


def choose_kernel(precision: str, device: th.device, multiply_adds: int) -> Kernel:
    """Return the kernel for networks whose critics take ``multiply_adds`` in one pass.

    The sparse products use one thread and are shaped for AVX2, so they are left out where the
    dense ones have more threads or wider registers.
    """
    dtype = choose_dtype(precision, device, multiply_adds)
    cpu = cpu_description().split()
    narrow = device.type == "cpu" and th.get_num_threads() == 1 and "avx512f" not in cpu
    pays = narrow and "avx2" in cpu and multiply_adds >= _SPARSE_BREAK_EVEN
    return Kernel(dtype, sparse=pays and dtype == th.float32 and _numba_works())


def _numba_works() -> bool:
    try:
        importlib.import_module("curriculum_gym.agents.sparse.mlp")
    except (ImportError, RuntimeError):  # Numba raises the second if no folder can hold its cache
        return False
    return not importlib.import_module("numba").config.DISABLE_JIT


def torch_product(left: th.Tensor, right: th.Tensor, out: th.Tensor) -> None:
    """Write ``left @ right`` into ``out``, for matrices or stacks of them."""
    (th.mm if out.dim() == 2 else th.bmm)(left, right, out=out)


def onednn_product(left: th.Tensor, right: th.Tensor, out: th.Tensor) -> None:
    """Do as ``torch_product``, through oneDNN. The operator is private to torch."""
    if left.shape[-2] * right.shape[-2] * right.shape[-1] < _ONEDNN_BREAK_EVEN:
        torch_product(left, right, out)
    elif out.dim() == 3:
        for member in zip(left, right, out, strict=True):
            onednn_product(*member)
    else:
        # oneDNN has a fast kernel only for an operand without gaps between its rows.
        dense = right if right.mT.is_contiguous() else right.contiguous()
        out.copy_(th.ops.mkldnn._linear_pointwise(left, dense.mT, None, "none", [], ""))


def choose_product(device: th.device, dtype: th.dtype) -> Product:
    """Return oneDNN's product where torch's default is slow, provided that it works.

    torch sends float32 products to MKL, which keeps its AVX-512 kernels for Intel's CPUs. On a
    CPU with only AVX2, MKL is the faster of the two.
    """
    cpu = cpu_description().split()
    slow_default = "AuthenticAMD" in cpu and "avx512f" in cpu and th.backends.mkl.is_available()
    if device.type == "cpu" and dtype == th.float32 and slow_default and _onednn_works():
        return onednn_product
    return torch_product


def _onednn_works() -> bool:
    # Small whole numbers multiply exactly, and leave the random generators alone.
    left = (th.arange(160.0 * 160) % 7).view(160, 160)
    out = th.zeros_like(left)
    try:
        onednn_product(left, left, out)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return th.equal(out, left @ left)
