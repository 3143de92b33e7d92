"""The command group, and the one place where a user's mistake becomes a message."""

import logging
from typing import Any

import click

from terek_cli import (
    board,
    compiling,
    demo,
    exporting,
    inspecting,
    running,
    training,
    training_sefron,
    training_slayer,
    training_stdp,
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise  # before the import below, so that --help stays quick
        except Exception as error:
            from terek_sim import TerekError

            if isinstance(error, TerekError):
                raise click.ClickException(str(error)) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="terek")
def main() -> None:
    """Take spiking neural networks to a μCaspian board, spike for spike.

    Start with 'terek demo'.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("terek").setLevel(logging.INFO)


for command in (
    demo.demo,
    training.train,
    compiling.compile_,
    board.board,
    board.ports,
    board.flash,
    running.infer,
    running.eval_,
    running.control,
    running.sim,
    inspecting.inspect,
    exporting.export,
):
    main.add_command(command)
for _module in (training_slayer, training_stdp, training_sefron):
    for command in getattr(_module, "COMMANDS", ()):
        main.add_command(command)
