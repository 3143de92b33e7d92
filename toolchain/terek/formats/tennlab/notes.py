"""What Terek adds to a file that it exports, so that importing it gives the whole model back.

The notes hold a model file whose networks are empty. The neurons are always read from the
TENNLab part, so edits made with other tools count.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from terek import files
from terek.arrays import Integers
from terek.compiler.circuit import Circuit
from terek.compiler.passes import keep
from terek.formats.options import ImportOptions
from terek.formats.tennlab.document import ContentError, Document, is_number
from terek.member import START, Member
from terek.model import Model
from terek.networks.risp import RispNetwork
from terek_sim import Netlist

KEY = "terek"


def notes_on(model: Model, feeds: Integers) -> dict[str, Any]:
    def emptied(member: Member) -> Member:
        channels, outputs = member.encoder.channels, member.network.output_count
        ports = Netlist.of([0] * channels, inputs=range(channels), outputs=[0] * outputs)
        return replace(member, network=ports, feeds=None, source=None)

    empty = replace(model, members=tuple(map(emptied, model.members)))
    return {
        "feeds": feeds.tolist(),
        "latencies": [member.latency for member in model.members],
        "model": files.to_bytes(empty).decode(),
    }


def restored(
    document: Document, network: Netlist | RispNetwork, options: ImportOptions
) -> Model | None:
    """The model that was exported; None for other files, or if the options describe it anew."""
    notes = document.section(KEY)
    if not notes:
        return None
    empty, feeds = _checked(notes, network)
    is_plain = len(empty.members) == 1 and np.array_equal(feeds, range(empty.channel_count))
    if (options.encoder, options.steps, options.classes) != (None, None, None):
        if is_plain and not empty.latency:
            return None
        raise ContentError("its circuit belongs to its own encoder, steps and classes.")
    if is_plain:
        return replace(empty, members=(replace(empty.members[0], network=network),))
    if not isinstance(network, Netlist):
        raise _mismatch()

    def filled(member: Member, outputs: slice) -> Member:
        own = replace(network, outputs=network.outputs[outputs])
        part = keep(Circuit(own, feeds), np.flatnonzero(own.upstream_of(own.outputs)))
        channels = empty.channels[member.encoder]
        if not np.isin(part.feeds, [START, *channels]).all():
            raise _mismatch()
        own_feeds = np.where(part.feeds == START, START, part.feeds - channels.start)
        return replace(member, network=part.netlist, feeds=own_feeds)

    return replace(empty, members=tuple(map(filled, empty.members, empty.output_places)))


def _checked(notes: Any, network: Netlist | RispNetwork) -> tuple[Model, Integers]:
    text, feeds = notes.get("model"), notes.get("feeds")
    if not isinstance(text, str) or not isinstance(feeds, list):
        raise _mismatch()
    empty = files.from_bytes(text.encode(errors="replace"), f"Associated_Data.{KEY}.model")
    if not isinstance(empty, Model):
        raise _mismatch()
    ports, known = (len(feeds), empty.output_places[-1].stop), {START, *range(empty.channel_count)}
    are_known = all(is_number(feed) and feed in known for feed in feeds)
    if ports != (network.input_count, network.output_count) or not are_known:
        raise _mismatch()
    return empty, np.array(feeds, int)


def _mismatch() -> ContentError:
    return ContentError(
        f"its inputs or outputs no longer match Associated_Data.{KEY}, which Terek wrote. "
        "Delete that entry to import the bare network."
    )
