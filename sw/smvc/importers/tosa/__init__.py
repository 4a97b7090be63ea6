"""Imports a TOSA 1.0 graph from its flatbuffer."""

from smvc.importers.tosa.graph import import_tosa

__all__ = ["import_tosa"]
