"""terek demo"""

import contextlib
import tempfile
from pathlib import Path

import click

_ROWS_SHOWN = 4


@click.command()
@click.pass_context
def demo(context: click.Context) -> None:
    """Run the whole flow on the Wine data, against a virtual board."""

    def announce(command: str) -> None:
        click.secho(f"\n$ {command}", fg="cyan", bold=True)

    def run(arguments: str) -> None:
        announce(f"terek {arguments}")
        context.find_root().command.main(arguments.split(), "terek", standalone_mode=False)

    click.echo("The first run also compiles the simulators, which takes a few seconds more.")
    from terek_sim import VirtualBoard

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run("train eons wine --members 3 -o wine.model")
        run("compile wine.model -o wine.image")
        announce("terek board")
        with VirtualBoard() as board:
            click.echo(board.port)
            run(f"flash wine.image --port {board.port}")
            run(f"infer wine.image wine --port {board.port} -o wine.csv")
            announce(f"head -n {_ROWS_SHOWN} wine.csv")
            click.echo("\n".join(Path("wine.csv").read_text().splitlines()[:_ROWS_SHOWN]))
            run(f"eval wine.image wine --port {board.port}")
    click.echo("\nThat board was simulated. Next, your own data: terek train eons --help")
