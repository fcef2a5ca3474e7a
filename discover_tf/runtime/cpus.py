"""How many CPUs this process may use."""

import os

import loky

_SLURM = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")
_PBS = ("NCPUS", "PBS_NUM_PPN")  # PBS Pro, Torque


def usable_cpus() -> int:
    """The least of the affinity mask, a cgroup quota, LOKY_MAX_CPU_COUNT and a batch job's share.

    Not every site binds a job to its CPUs, so the mask alone may show the whole node.
    """
    names = _SLURM + _PBS * ("PBS_JOBID" in os.environ)
    shares = (os.environ.get(name, "") for name in names)
    return min([loky.cpu_count(), *(int(n) for n in shares if n.isdecimal() and int(n))])
