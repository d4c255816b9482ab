"""Times every contender of every workload, and checks that their answers agree."""

import harness
import numpy as np
import pytest
import worker
from workloads import WORKLOADS

ENTRIES = [
    pytest.param(workload, index, id=f"{workload.name}:{contender.name.replace(' ', '_')}")
    for workload in WORKLOADS.values()
    for index, contender in enumerate(workload.contenders)
]
ANSWERS = {}


def difference(answer, reference):
    """The largest relative one: cell by cell for errors, else against the largest entry."""
    answer, reference = np.asarray(answer, float), np.asarray(reference, float)
    if answer.shape != reference.shape:  # The peer gives the best λ alone.
        reference = reference.min(axis=1, keepdims=True)
    scale = reference if reference.ndim > 1 and reference.min() > 0 else np.abs(reference).max()
    return float(np.max(np.abs(answer - reference) / scale))


@pytest.mark.parametrize(("workload", "index"), ENTRIES)
def test_workload(benchmark, pytestconfig, results, workload, index):
    contender, smoke = workload.contenders[index], pytestconfig.getoption("smoke")
    if not contender.installed:
        pytest.skip(f"{contender.needs} is not installed")
    if contender.slow and pytestconfig.getoption("quick"):
        pytest.skip("takes minutes")
    with worker.process_for(contender, smoke) as call:
        try:
            call(worker.prepare, workload.name, index)
        except harness.UnavailableError as error:
            pytest.skip(str(error))
        # The first call warms up. One that takes many seconds is its own measurement.
        answer, memory, seconds = call(worker.first_call)
        if seconds < 8:
            rounds = 1 if smoke else int(np.clip(2 / seconds / workload.calls, 2, 15))
            benchmark.group = workload.name
            benchmark.pedantic(call, (worker.timed_round,), rounds=rounds)
            seconds = benchmark.stats["min"] / workload.calls

    result = {"contender": contender.name, "seconds": seconds, "peak_bytes": memory}
    results.setdefault(workload.name, []).append(result)
    if isinstance(answer, dict):
        result["facts"] = answer
        assert np.isfinite([v for v in answer.values() if isinstance(v, float)]).all()
        return
    if np.ndim(answer) == 0 and workload.name.startswith("large/"):
        result["facts"] = {"answer": float(answer)}
    result["difference"] = difference(answer, ANSWERS.setdefault(workload.name, answer))
    assert result["difference"] <= contender.tolerance or (smoke and contender.needs_full_size)
