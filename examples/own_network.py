"""Build a network by hand, and run it on a virtual board: which of two inputs is larger?"""

import terek
from terek_sim import Netlist, VirtualBoard

# Each input neuron collects its value at every step, and so fires at a rate that follows it.
# It excites its own output and inhibits the other one.
netlist = Netlist.of(
    thresholds=[254, 254, 0, 0],
    synapses=[(0, 2, 1), (0, 3, -1), (1, 3, 1), (1, 2, -1)],
    inputs=[0, 1],
    outputs=[2, 3],
)
model = terek.Model.from_netlist(netlist, steps=20, classes=["left", "right"])
image = terek.compile(model)

with VirtualBoard() as board, terek.flash(image, board.port) as session:
    print(*session.run([[200, 40], [30, 90]]).values)
