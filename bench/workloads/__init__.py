"""Every workload by its name, which starts with its group."""

from . import builds, files, floors, large, physics, reach, sets, wide

WORKLOADS = {
    workload.name: workload
    for module in (floors, sets, physics, builds, wide, large, reach, files)
    for workload in module.WORKLOADS
}
