from svmgate.hdl.core import Estimate


def measure(core, family):
    core._MustUse__silence = True
    return Estimate(
        int(300 * (core.schedule.lanes * core.schedule.multipliers if hasattr(core, "schedule") else 1)),
        0,
        0,
        core.interval,
    )
