"""Small modules from the differential tests, which between them have all that the simulator runs."""
import random
import subprocess

import differential_images as images
import differential_limits as limits
import differential_memory as memory
import differential_models as models
import differential_operations as operations
import differential_programs as programs
import differential_subgroups as subgroups
import numpy as np
from differential_assembly import Assembly
from lab import block, shader

COMPILE = ["glslc", "-fshader-stage=compute", "--target-env=vulkan1.2", "-", "-o", "-"]
ASSEMBLE = ["spirv-as", "--target-env", "vulkan1.2", "-", "-o", "-"]


def sources():
    for seed in range(20):
        yield programs.Generator(seed, 8 * (seed % 2), 1).source()
    for declarations, body, _, _ in memory.PROGRAMS.values():
        yield shader(memory.HEAD + block("v", 0, "uint") + declarations, body, 16)
    for name in ("int", "uint64_t", "float16_t"):
        yield from (memory.atomic_shader(name, ["Add", "Min"], is_shared) for is_shared in (False, True))
    for shape in images.SHAPES:
        yield images.sampling_shader(shape, "", images.samplings(shape, False))
    for value in limits.PLACES + limits.VALUES:
        yield limits.wild_job([f"o[i] = int({value});"])["source"]
    calls = [
        text for text, _ in [*subgroups.on_values(np.dtype(bool), 4), *subgroups.moves(4), *subgroups.on_ballots(4)]
    ]
    for first in range(10):
        body = "".join(f"made[i] += int64_t({call});" for call in calls[first::10])
        yield shader(subgroups.HEAD, f"uint k = i; bool v = given[i] > 3; if (k != 2) {{ {body} }}", 40)
    yield shader(block("v"), 'if (i == 9) debugPrintfEXT("%d %v2f %lx", i, vec2(v[0]), 1l);', 16)


def assemblies():
    yield from map(memory.assembly, memory.ASSEMBLIES)
    for kind in models.INTEGERS + models.FLOATS:
        with np.errstate(all="ignore"):
            cases = operations.cases_of(kind, 0, 1, operations.is_defined)
        for operation, operands in cases[kind.itemsize % 3 :: 3]:
            module = Assembly("buffer")
            module.add(operation, operations.as_words(operands))
            yield module.text(5)


def modules():
    """The target takes its choices, such as the size of a subgroup, from the header's third word."""
    choices = random.Random(0)
    for command, texts in (COMPILE, sources()), (ASSEMBLE, assemblies()):
        for text in texts:
            code = subprocess.check_output(command, input=text.encode())
            yield code[:8] + choices.randbytes(4) + code[12:]
