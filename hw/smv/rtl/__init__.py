"""Synthesisable Amaranth; `top.Accelerator` joins the units."""
