"""float16 functions as tables for the vector unit, in the format of `smv.table`."""

from functools import cache

from smvc.functions import true_function
from smvc.ir.ops import Function
from smvc.tables.fit import closest_table, fit_table
from smvc.tables.image import look_up, used_segments

__all__ = ["closest_table", "fit_table", "function_table", "look_up", "used_segments"]


@cache
def function_table(op: Function) -> bytes:
    """The table image of a named function."""
    return fit_table(true_function(op), op.name)
