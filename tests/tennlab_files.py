"""TENNLab JSON written by hand, so that the reader is not tested against the writer alone."""

import json


def declared(*names):
    # The list's order means nothing in this format, so it is the wrong way round here.
    entries = [
        {"name": name, "type": 73, "index": index, "size": 1, "min_value": 0, "max_value": 1}
        for index, name in enumerate(names)
    ]
    return entries[::-1]


def network_json(node_names, nodes, edges, inputs, outputs, associated):
    """`nodes` maps ids to values; `edges` are (from, to, weight, delay)."""
    return {
        "Properties": {
            "node_properties": declared(*node_names),
            "edge_properties": declared("Weight", "Delay"),
            "network_properties": [],
        },
        "Nodes": [{"id": node, "values": list(values)} for node, values in nodes.items()],
        "Edges": [{"from": a, "to": b, "values": values} for a, b, *values in edges],
        "Inputs": list(inputs),
        "Outputs": list(outputs),
        "Network_Values": [],
        "Associated_Data": associated,
    }


def caspian_json(nodes, edges, inputs, outputs):
    """Node values are threshold, leak and delay."""
    return network_json(("Threshold", "Leak", "Delay"), nodes, edges, inputs, outputs, {})


def risp_json(thresholds, edges, inputs, outputs, **settings):
    defaults = {"discrete": True, "min_potential": -7, "max_weight": 7}
    associated = {"other": {"proc_name": "risp"}, "proc_params": defaults | settings}
    nodes = {node: [threshold] for node, threshold in thresholds.items()}
    return network_json(("Threshold",), nodes, edges, inputs, outputs, associated)


def saved(content, folder, name="network.json"):
    path = folder / name
    path.write_text(json.dumps(content))
    return path
