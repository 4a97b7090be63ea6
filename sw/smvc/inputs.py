"""The user's arrays, from their files to the shapes and types of a graph's inputs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.typing import ArrayLike

from smvc.errors import InputError
from smvc.ir.graph import Graph

Arrays = dict[str, np.ndarray]
Inputs = Mapping[str, ArrayLike] | ArrayLike | None

_DAMAGE = (BadZipFile, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError, TypeError, ValueError, ZlibError)


def read_inputs(graph: Graph, arguments: Iterable[str]) -> Arrays:
    """The arrays that arguments of the forms X.npy, NAME=X.npy and X.npz give, by input name."""
    arrays: Arrays = {}
    for argument in arguments:
        for name, array in _read_argument(graph, argument).items():
            if name in arrays:
                raise InputError(f"input {name!r} is given twice")
            arrays[name] = array
    return arrays


def name_inputs(graph: Graph, given: Inputs) -> Mapping[str, ArrayLike]:
    if isinstance(given, Mapping):
        return given
    return {} if given is None else {_only_input(graph, "an array without a name"): given}


def given_or_stored(graph: Graph, given: Inputs) -> Arrays:
    """A value for every input. Those that are not given take their stored values."""
    given = name_inputs(graph, given)
    if unknown := [name for name in given if name not in graph.inputs]:
        raise InputError(f"the model has no input {unknown[0]!r}; its inputs are {_describe_inputs(graph)}")
    values = {**graph.defaults, **given}
    if missing := [name for name in graph.inputs if name not in values]:
        raise InputError(f"input {missing[0]!r} needs a value; the model's inputs are {_describe_inputs(graph)}")
    return {name: np.asarray(values[name]) for name in graph.inputs}


def convert_input(graph: Graph, name: str, array: np.ndarray) -> np.ndarray:
    """Floats are rounded to another width. Any other conversion must keep every value."""
    tensor = graph.inputs[name]
    if array.shape != tensor.shape:
        raise InputError(
            f"input {name!r} has shape {list(array.shape)}, but the model takes {list(tensor.shape)}, "
            f"or [{', '.join(map(str, ('N', *tensor.shape)))}] for N runs"
        )
    if array.dtype.kind not in ("biuf" if tensor.dtype.kind == "f" else "biu"):
        raise InputError(f"input {name!r} is {array.dtype}, but the model takes {tensor.dtype}")
    with np.errstate(over="ignore"):
        converted = array.astype(tensor.dtype, order="C")
    lost = np.isfinite(array) & np.isinf(converted) if array.dtype.kind == "f" else converted != array
    if lost.any():
        raise InputError(f"input {name!r} holds the {array.dtype} value {array[lost][0]}, which {tensor.dtype} cannot")
    return converted


def _read_argument(graph: Graph, argument: str) -> Arrays:
    name, equals, path = argument.partition("=")
    named = equals and (name in graph.inputs or not Path(argument).exists())
    content = _read_file(path if named else argument)
    if isinstance(content, np.ndarray):
        return {name if named else _only_input(graph, argument): content}
    if named:
        raise InputError(f"{path} is an .npz file, whose arrays have their own names; give it without {name}=")
    return content


def _read_file(path: str) -> np.ndarray | Arrays:
    try:
        with Path(path).open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE:
        raise InputError(f"{path} is truncated or is not an .npy or .npz file of numbers") from None


def _only_input(graph: Graph, what: str) -> str:
    if len(graph.inputs) != 1:
        raise InputError(f"{what} needs a model with one input; name one of these: {_describe_inputs(graph)}")
    return next(iter(graph.inputs))


def _describe_inputs(graph: Graph) -> str:
    return ", ".join(f"{name!r} ({it.dtype} {list(it.shape)})" for name, it in graph.inputs.items()) or "none"
