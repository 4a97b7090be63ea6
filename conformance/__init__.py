"""Runs Arm's TOSA conformance tests. docs/tosa.md tells how."""
