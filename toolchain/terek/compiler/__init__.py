"""From models to an image. `pipeline` runs the steps; docs/compiler.md explains them."""

from terek.compiler.assembly import excesses_of
from terek.compiler.limits import DoesNotFitError
from terek.compiler.pipeline import compile

__all__ = ["DoesNotFitError", "compile", "excesses_of"]
