"""terek train stdp"""

from pathlib import Path
from typing import Any

import click

from terek_cli import options, show
from terek_cli.training import common, load_split, save_and_show

local_rule = options.several(
    common,
    click.option("--task", metavar="classify", help="If the classes could be taken for amounts."),
    click.option(
        "--target",
        metavar="ucaspian|caspian|none",
        help="none keeps the published network, which runs on the host. [default: ucaspian]",
    ),
)


@click.command()
@local_rule
@click.option("--neurons", type=int, help="A device keeps what fits. [default: up to 400]")
@click.option("--epochs", type=int, help="[default: 1 for MNIST, more for fewer rows]")
@click.option("--rule", metavar="triplet|power-law", help="[default: triplet]")
def stdp(data: str, output: Path, test_size: float | None, as_json: bool, **chosen: Any) -> None:
    """Train Diehl and Cook's network on DATA, without labels: images or a table.

    The labels only name the neurons afterwards, and choose those that go on the device.
    """
    from terek_models.stdp import train_stdp

    options.check_output(output, data)
    rows = load_split(data, test_size, chosen)
    with show.progress_bar("Sample") as update:
        model = train_stdp(rows, progress=update, **options.given(chosen))
    save_and_show(model, output, rows, as_json)
