"""usage: main.py BUILD_FOLDER [WORKLOAD...]"""
import sys
import tempfile

import authoring
import peers
import sanitizer
import wide
from rig import Rig

build, *wanted = sys.argv[1:]
workloads = {workload.__name__: workload for part in (peers, wide, authoring, sanitizer) for workload in part.WORKLOADS}
for position, name in enumerate(wanted or workloads):
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(build, folder)
        if position == 0:
            print(f"{rig.device['name']}, {rig.device['driver']}")
        try:
            workloads[name](rig)
        finally:
            rig.stop_residents()
