"""terek board and terek flash"""

import contextlib

import click

from terek_cli import options, show


@click.command()
@click.option("--transport", metavar="pty|socket", help="[default: a pty, if the system has them]")
def board(transport: str | None) -> None:
    """Start a virtual board and print its port. Ctrl-C stops it."""
    from terek_sim import VirtualBoard

    with VirtualBoard(transport) as virtual, contextlib.suppress(KeyboardInterrupt):
        click.echo(virtual.port)
        virtual.serve_forever()


@click.command()
@click.argument("file", metavar="IMAGE")
@click.option("--port", metavar="PORT", required=True, help="The board's serial port.")
@options.as_json
def flash(file: str, port: str, as_json: bool) -> None:
    """Load an image onto a board and run its self-test."""
    import terek
    from terek.formats import load_image

    image = load_image(file)
    terek.flash(image, port).close()
    sizes = {"neurons": image.neuron_count, "synapses": image.synapse_count}
    samples = len(image.self_test.inputs)
    if as_json:
        show.as_json({"port": port, **sizes, "self_test_samples": samples})
    else:
        click.echo(
            f"Loaded {sizes['neurons']} neurons and {sizes['synapses']} synapses onto {port}. "
            f"The self-test's {samples} samples came back right."
        )
