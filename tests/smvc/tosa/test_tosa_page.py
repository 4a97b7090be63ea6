from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture
def results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("conformance.results")


def test_the_operator_table_is_what_the_code_and_the_recorded_counts_give(results):
    page = results.PAGE.read_text()
    assert results.with_table(page, results.load()) == page


def test_a_test_that_was_not_run_is_counted_as_not_run(results):
    counts = results.load()
    counts["CLZ"] = {"golden": results.Count(10, 7, ["clz_1"]), "error_if": results.Count(2, 2)}
    row = "| CLZ | int32 | 7 of 10, 1 failed, 2 not run | 0 of 10, 10 not run | 2 of 2 |"
    assert row in results.with_table(results.PAGE.read_text(), counts)
