"""Graphs, nodes and tensors, under the module paths that SMAUG scripts import."""
