"""All of coplay's dealings with Numba.

Mark a helper `@jitable` and an entry point `@kernel`. A jitable function stays a plain Python
function that compiled code can also call. Compiled code allocates nothing, so it needs no
reference counts, and slicing or passing arrays is free: callers allocate, kernels fill.
That rules out `a[:] = b`, array arithmetic, and returning a slice; write loops instead.
"""

import contextlib
import functools
import hashlib
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}

JITABLE: set[Callable[..., Any]] = set()


def jitable(function: Function) -> Function:
    """Let compiled code call `function`."""
    register_jitable(**_OPTIONS)(function)
    JITABLE.add(function)
    return function


def inline(function: Function) -> Function:
    """As `jitable`, for a hot helper whose many arguments would cost more than its work."""
    register_jitable(forceinline=True, **_OPTIONS)(function)
    JITABLE.add(function)
    return function


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and keep the result on disk.

    Pass arguments by position. `function` may be a closure over module-level jitable functions
    and named-tuple classes, which is how one loop serves many rules.
    """
    if numba.config.DISABLE_JIT:
        return function

    @functools.cache
    def compiled() -> Any:
        # Numba files its cache under the function's name, and would miss an edit to a helper in
        # another file. A name that changes with everything the function uses cannot go stale.
        recipe = [Path(__file__).read_bytes(), *_ingredients(function, set())]
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()
        function.__qualname__ = f"{function.__name__}_{digest[:16]}"
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
            dispatcher.enable_caching()
        return dispatcher

    call: Any = functools.wraps(function)(lambda *args: compiled()(*args))
    call.compiled = compiled
    return cast(Function, call)


def specialised(function: Function, *examples: Any) -> Function:
    """A kernel for arguments of exactly the types of `examples`.

    Working out the types is most of the cost of a call. This skips it, so the caller must make
    sure of each array's dtype, layout and number of axes. A plain function is returned as it is.
    """
    if not hasattr(function, "compiled"):
        return function
    dispatcher = function.compiled()
    return cast(Function, dispatcher.compile(tuple(map(dispatcher.typeof_pyval, examples))))


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """The code and constants that compiling `value` would read."""
    if isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        names = list(_names(value.__code__))
        modules = [v for v in map(value.__globals__.get, names) if isinstance(v, ModuleType)]
        scopes = [value.__globals__, *(vars(module) for module in modules if module is not np)]
        used = [scope[name] for scope in scopes for name in names if name in scope]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _ingredients((value.__code__, value.__defaults__, *used, *cells), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, type):
        yield value.__module__, value.__name__, getattr(value, "_fields", None)
    elif isinstance(value, int | float | str | np.generic):
        yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def rows(arrays: tuple[Array, ...], index: int) -> tuple[Array, ...]:
    """Row `index` of each array: one world out of a batch."""
    return tuple(array[index] for array in arrays)


def _rows(_: Any, arrays: Any, index: Any) -> Any:
    kinds = [array.copy(ndim=array.ndim - 1) for array in arrays]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[0])
        picked = [
            context.get_function(operator.getitem, kind(array, index))(builder, (value, args[1]))
            for kind, array, value in zip(kinds, arrays, values, strict=True)
        ]
        return context.make_tuple(builder, signature.return_type, picked)

    return numba.types.Tuple(kinds)(arrays, index), generate


def copy_bytes(target: Array, at: int, source: Array, start: int, count: int) -> None:
    """Copy between flat byte arrays. With a constant `count` this is one load and one store."""
    target[at : at + count] = source[start : start + count]


def _copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, origin = (
            builder.gep(context.make_array(kind)(context, builder, args[i]).data, [args[i + 1]])
            for kind, i in ((target, 0), (source, 2))
        )
        cgutils.raw_memcpy(builder, to, origin, args[4], 1)

    index = numba.types.intp
    return numba.types.none(target, index, source, index, index), generate


_native_rows, _native_copy = intrinsic(_rows), intrinsic(_copy_bytes)
overload(rows, inline="always", strict=False)(
    lambda arrays, index: lambda arrays, index: _native_rows(arrays, index)
)
overload(copy_bytes, inline="always", strict=False)(
    lambda *_: (
        lambda target, at, source, start, count: _native_copy(target, at, source, start, count)
    )
)
