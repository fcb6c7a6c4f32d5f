"""Send poses over OSC, predicted 50 ms ahead, to a receiver in this same program.

python examples/05_osc.py [RECORDING]
"""

import sys
from importlib.resources import files
from threading import Thread

from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_server import BlockingOSCUDPServer

import bonecast
from bonecast.export.osc import OscSender

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")

hands = []
dispatcher = Dispatcher()
dispatcher.map("/bonecast/1/left_hand", lambda address, *values: hands.append(values))
with BlockingOSCUDPServer(("127.0.0.1", 0), dispatcher) as server:
    Thread(target=server.serve_forever, daemon=True).start()
    tracker = bonecast.Tracker()
    with OscSender(f"127.0.0.1:{server.server_address[1]}", ahead=0.05) as sender:
        for frame in bonecast.open_depth(source):
            sender.write(frame.index, frame.time, tracker.update(frame).bodies)
    server.shutdown()

for x, y, z, confidence in hands[::15]:
    print(f"Left hand at {x:.2f}, {y:.2f}, {z:.2f} with confidence {confidence:.2f}")
