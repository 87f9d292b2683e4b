"""The ``pymc-credal`` command."""

from pymc_credal.cli.command import main

__all__ = ["main"]
