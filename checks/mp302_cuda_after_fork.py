"""A forked worker uses CUDA after the parent has touched it.

## Why it fails
A CUDA context does not survive a fork: `Cannot re-initialize CUDA in forked subprocess`. It is enough that the parent
called `torch.cuda.is_available()`, that the loader pins memory, or that Lightning or accelerate has chosen the GPU.
Fork is the default on Linux up to Python 3.13.

## Not reported
CUDA in the parent with workers that stay on the CPU; CUDA only in the workers; a spawn or forkserver context.

## Fix
Gives the boundary the spawn context. Always unsafe: workers start slower and everything they receive is pickled.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.cuda import may_use_cuda, parent_use, worker_uses
from mplint.execution.worlds import FORK


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing in program.crossings if may_use_cuda(program) else ():
        for use, frame in () if crossing.is_presumed else worker_uses(program, crossing):
            settings = [s for s in program.where_run(crossing, use, frame, FORK) if s.world.platform == "linux"]
            if settings and (first := parent_use(program, crossing)):
                way = traces.of_calls(program.worker_code(crossing).way_to(frame))
                context = crossing.boundary.context
                yield traces.finding(
                    use,
                    f"a forked worker of {traces.name(crossing)} uses CUDA here after the parent has "
                    f"({traces.place(first)}), which fails {{fails}}",
                    advice="keep the workers on the CPU and move their results in the parent, or use the spawn context",
                    crossing=crossing,
                    fails=settings,
                    notes=[(first, "the parent initialises CUDA"), traces.of_start(crossing), *way],
                    context_keyword=context if context in ("multiprocessing_context", "mp_context") else None,
                    api=crossing.api,
                )
                break
