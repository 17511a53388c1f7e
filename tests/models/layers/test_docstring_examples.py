"""The examples in the layers' docstrings, run as they are printed."""

import doctest

import pytest

from tests.models.layers.discovery import LAYERS, MODULES


def test_every_layer_of_sfi_and_caum_has_an_example():
    papers = ("models.layers.sfi.", "models.layers.caum.", "models.layers.selector")
    defined = [layer for layer in LAYERS.values() if layer.__module__.startswith(papers)]
    assert len(defined) > 10
    # Layer normalisation is neither paper's own.
    assert [layer.__name__ for layer in defined if ">>>" not in layer.__doc__] == ["Normalisation"]


@pytest.mark.parametrize(
    "module",
    [each for each in MODULES if any(test.examples for test in doctest.DocTestFinder().find(each))],
    ids=lambda module: module.__name__,
)
def test_the_examples_print_what_they_show(module):
    assert doctest.testmod(module).failed == 0
