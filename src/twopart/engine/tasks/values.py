"""Each subject's log-likelihood alone, for one of many sets of parameters."""

from twopart.engine.rules.levels import Subjects, integrate_waves
from twopart.engine.simd.tables import call, scratch
from twopart.engine.tasks.job import Job
from twopart.limits import MAX_EFFECTS


def values(subjects: Subjects, job: Job) -> None:
    """The modes are put back, so that no value depends on the parameters before it."""
    width, u = subjects.pack.effects + subjects.outer + 1, scratch(MAX_EFFECTS, 1)
    for wave in range(subjects.waves):
        for k in range(width):
            job.space[wave, k] = subjects.modes[wave, k]
    if subjects.outer:
        call(subjects.pack.calls.outer, (subjects, u, job.out))
    else:
        job.out[0] = integrate_waves(subjects, u, 0)
    for wave in range(subjects.waves):
        for k in range(width):
            subjects.modes[wave, k] = job.space[wave, k]
