"""Lets a model of single numbers take arrays."""

import dataclasses
import functools
import math
from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any, ParamSpec, Protocol, TypeVar, get_args, overload

Arguments = ParamSpec("Arguments")
Result_co = TypeVar("Result_co", covariant=True)

_SINGLE = (float, int, str, type(None))


class Elementwise(Protocol[Arguments, Result_co]):
    """Type checkers take a call with single numbers for the model's own."""

    @overload
    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result_co: ...
    @overload
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


def elementwise(model: Callable[Arguments, Result_co]) -> Elementwise[Arguments, Result_co]:
    """Any argument may then be a list, an array or a frame's column, broadcast as NumPy does.

    The result is an array, or a tuple or dataclass of arrays. An element is NaN where an argument's
    is missing, as a frame's often are. One outside the model's range is an error, as it is alone.
    """
    call: Callable[..., Any] = model

    @functools.wraps(model)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        if all(isinstance(value, _SINGLE) for value in given):
            return call(*args, **kwargs)
        import numpy as np

        is_array = [np.ndim(value) > 0 for value in given]
        if not any(is_array):
            return call(*args, **kwargs)
        arrays = np.broadcast_arrays(*map(_array, given, is_array))
        results = [
            None
            if any(varies and _is_missing(x) for x, varies in zip(row, is_array, strict=True))
            else call(*row[: len(args)], **dict(zip(kwargs, row[len(args) :], strict=True)))
            for row in zip(*(array.ravel().tolist() for array in arrays), strict=True)
        ]
        return _stacked(results, arrays[0].shape, model.__annotations__["return"])

    return wrapped


def _array(value: Any, is_array: bool) -> Any:
    import numpy as np

    if not is_array:
        return np.array(value, dtype=object)
    # A frame's missing values come as None, NaN or a mask, and all of them convert to NaN.
    numbers: Any = np.ma.asarray(value)
    is_text = any(isinstance(each, str) for each in numbers.compressed()[:1])
    return numbers.astype(object if is_text else float).filled(math.nan)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _stacked(results: list[Any], shape: tuple[int, ...], kind: Any) -> Any:
    import numpy as np

    def array(part: Callable[[Any], float]) -> Any:
        values = [math.nan if result is None else part(result) for result in results]
        return np.array(values, dtype=float).reshape(shape)

    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(*(array(attrgetter(field.name)) for field in dataclasses.fields(kind)))
    if parts := get_args(kind):
        return tuple(array(itemgetter(at)) for at in range(len(parts)))
    return array(float)
