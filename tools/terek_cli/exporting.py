"""terek export"""

from pathlib import Path
from typing import Any

import click

from terek_cli import options, show


@click.command()
@click.argument("file")
@options.output("FILE")
@options.foreign
@options.foreign_data
def export(file: str, output: Path, **foreign: Any) -> None:
    """Write a model or an image in the format that the output's suffix names.

    .json is TENNLab JSON, .nir is NIR and .onnx is ONNX. An image's load stream goes into .bin
    as it is, or into .h as a C header.
    """
    import terek

    options.check_output(output, file, foreign["data"])
    terek.export(options.load(file, **foreign), output)
    show.note(f"Wrote {output}.")
