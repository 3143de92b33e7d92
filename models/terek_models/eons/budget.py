"""Each member's share of the device, so that whatever evolution returns also compiles."""

from math import ceil

from terek.codes import RampCode, SpikeCode
from terek_models.eons.genomes import Space
from terek_models.eons.settings import Settings
from terek_sim import Target, TerekError, get_target

_FIXED_NEURONS = 8  # signal, stop, silence, decided, and the ticks that time them
_LEVELS = 2  # the compiler falls back on this many when more do not fit


def most_features(code: RampCode | SpikeCode, outputs: int, settings: Settings) -> int | None:
    """How many features the device has inputs and neurons for; None if there is no limit."""
    target = get_target(settings.target)
    if target.max_neurons is None or target.max_inputs is None:
        return None
    needed = settings.members * outputs + _aggregator_neurons(code.steps, outputs, 0, target)
    inputs = min(target.max_inputs - 1, target.max_neurons - needed)  # one is the signal
    features = (inputs - code.channels(0)) // (code.channels(1) - code.channels(0))
    if features < 1:
        raise TerekError(
            f"{settings.members} members of {outputs} outputs need {needed + code.channels(1)} "
            f"neurons with their aggregator and one feature; {target.name} has "
            f"{target.max_neurons}. Use fewer members, classes or steps, or --target caspian."
        )
    return features


def space_for(code: RampCode | SpikeCode, features: int, outputs: int, settings: Settings) -> Space:
    target, members = get_target(settings.target), settings.members
    stage = code.input_stage(features)
    max_delay = _max_delay(code.steps, target)
    hidden = settings.max_hidden
    while hidden and target.max_neurons is not None:
        reserved = stage.neuron_count + _aggregator_neurons(code.steps, outputs, hidden, target)
        if reserved + members * (outputs + hidden) <= target.max_neurons:
            break
        hidden -= 1
    synapses = (len(stage.outputs) + outputs + hidden) * (outputs + hidden)
    if target.max_synapses is not None:
        stage_and_its_stops = stage.synapse_count + stage.neuron_count
        reserved = stage_and_its_stops + _aggregator_synapses(code.steps, outputs, members)
        # To stop a member at the end of its run can take one more synapse for each that it has.
        synapses = min(synapses, (target.max_synapses - reserved) // (2 * members))
    if synapses < outputs:
        raise TerekError(
            f"{target.name} has too few synapses for {members} members of {outputs} outputs and "
            "their aggregator. Use fewer members or classes, or --target caspian."
        )
    return Space(stage, outputs, hidden, synapses, max_delay, target)


def _max_delay(steps: int, target: Target) -> int:
    """Longer delays would mostly put spikes beyond the end of the run."""
    return min(steps // 4, target.max_delay)


def _aggregator_neurons(steps: int, outputs: int, hidden: int, target: Target) -> int:
    """An upper bound; docs/compiler.md describes the parts."""
    longest_path = (hidden + 2) * (1 + _max_delay(steps, target))
    ticks = ceil((steps + longest_path) / (1 + target.max_delay))
    copies = (
        0 if target.max_fan_out is None else (target.max_synapses or 0) // 2 // target.max_fan_out
    )
    return _FIXED_NEURONS + ticks + copies + _LEVELS * (outputs + 1) + outputs


def _aggregator_synapses(steps: int, outputs: int, members: int) -> int:
    hold = ceil(members * steps / 128) + 2
    accumulator = members + hold + _LEVELS + 2
    tie_break = outputs * (outputs + 7) // 2
    return _LEVELS * outputs * accumulator + tie_break + members * outputs + steps // 8 + 100
