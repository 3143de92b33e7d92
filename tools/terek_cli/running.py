"""The commands that run a network: infer, eval, control and sim."""

import contextlib
from collections.abc import Iterable
from itertools import chain, tee
from pathlib import Path
from typing import Any

import click

from terek_cli import options, show


@click.command()
@click.argument("file", metavar="IMAGE")
@click.argument("data")
@options.port
@options.verify
@options.output("CSV", required=False)
@options.split
@options.readout
@options.as_json
def infer(
    file: str,
    data: str,
    port: str | None,
    verify: bool,
    output: Path | None,
    test_size: float | None,
    seed: int | None,
    as_json: bool,
    **readout: Any,
) -> None:
    """Predict each row of DATA, or of its test part if it has a split."""
    import terek
    from terek.formats import load_image
    from terek.predictions import write_csv

    options.check_output(output, file, data)
    image = load_image(file).with_readout(**readout)
    parts: Iterable[terek.Dataset] = terek.stream_data(data)
    if test_size is not None:
        parts = [options.load_for(image.model, data, test_size, seed).test_part()]
    if image.aggregator and image.model.has_probabilities:
        show.note("The chip returns only the class. For probabilities, compile --aggregate host.")
    board = contextlib.nullcontext() if port is None else terek.flash(image, port, verify=verify)
    with board as session:
        predict = session.run_batches if session else image.predict_batches
        batches: Iterable[terek.Predictions] = chain.from_iterable(map(predict, parts))
        batches, kept = tee(batches) if as_json else (batches, iter(()))
        if output:
            show.note(f"Wrote {write_csv(batches, output)} predictions to {output}.")
        elif not as_json:
            for number, batch in enumerate(batches):
                click.echo(batch.to_csv(header=not number), nl=False)
        if as_json:
            columns = terek.Predictions.concatenate(list(kept)).to_frame().to_dict("list")
            show.as_json({str(name): values for name, values in columns.items()})


@click.command("eval")
@click.argument("file")
@click.argument("data")
@options.port
@options.verify
@options.split
@options.readout
@click.option("--compare", is_flag=True, help="Also score every decoder with every combiner.")
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a self-contained page.",
)
@options.foreign
@options.training_data
@options.as_json
def eval_(
    file: str,
    data: str,
    training: str | None,
    port: str | None,
    verify: bool,
    test_size: float | None,
    seed: int | None,
    compare: bool,
    report: Path | None,
    as_json: bool,
    **readout: Any,
) -> None:
    """Score a model or an image on DATA, or on its test part if it has a split."""
    import terek
    from terek import wording
    from terek.files import model_of
    from terek.formats import is_foreign

    options.check_output(report, file, data, training)
    if training is not None and not is_foreign(file):
        raise click.ClickException(f"{file} is Terek's own file, so leave out --data.")
    foreign = options.take_foreign(readout)
    if training is not None and not options.is_same(training, data):
        subject = options.load(file, data=training, **foreign)
    else:
        foreign["data_is_scored"] = training is None and test_size is None
        subject = options.load_with_data(file, data, test_size, seed, foreign)
    subject = subject.with_readout(**readout)
    rows = options.load_for(model_of(subject), data, test_size, seed)
    evaluation = terek.evaluate(subject, rows, port, verify=verify)
    results = terek.compare(subject, rows) if compare else []
    if report:
        from terek.report import write_report

        write_report(evaluation, report, title=Path(file).name)
        show.note(f"Wrote {report}.")
    for caveat in wording.caveats(evaluation):
        show.note(caveat)
    if as_json:
        show.as_json({**evaluation.summary(), **({"compare": results} if compare else {})})
    else:
        show.facts(wording.evaluation_facts(evaluation))
        for headings, lines in wording.comparison_tables(results, evaluation.predictions.task):
            show.table(headings, lines)


@click.command()
@click.argument("file")
@options.port
@click.option("--episodes", type=int, help="[default: 10]")
@click.option("--seed", type=int, help="The first episode's; each next one adds 1. [default: 0]")
@click.option("--env", "environment", metavar="[MODULE:]ID", help="[default: as in training]")
@options.as_json
def control(file: str, as_json: bool, **chosen: Any) -> None:
    """Play episodes in closed loop, with the network's state kept between decisions."""
    import terek

    episodes = terek.play(terek.load(file), **options.given(chosen))
    mean = sum(episode.reward for episode in episodes) / len(episodes)
    if as_json:
        played = [{"seed": e.seed, "return": e.reward, "actions": e.actions} for e in episodes]
        show.as_json({"mean_return": mean, "episodes": played})
    else:
        show.facts([("episodes", len(episodes)), ("mean return", f"{mean:.2f}")])
        lines = ((e.seed, len(e.actions), f"{e.reward:g}") for e in episodes)
        show.table(("seed", "decisions", "return"), lines)


@click.command()
@click.argument("file")
@click.option("--spikes", metavar="CSV", required=True, help="Rows of step,input,value.")
@click.option("--steps", type=int, required=True, help="The length of the run.")
@options.foreign_but_steps
@options.foreign_data
@options.as_json
def sim(file: str, spikes: str, steps: int, as_json: bool, **foreign: Any) -> None:
    """Run a network on raw input events, and print its output fires as step,output."""
    import terek

    fires = terek.run_events(options.load(file, **foreign), spikes, steps).tolist()
    if as_json:
        show.as_json({"fires": fires})
    else:
        click.echo("\n".join(["step,output", *(f"{step},{output}" for step, output in fires)]))
