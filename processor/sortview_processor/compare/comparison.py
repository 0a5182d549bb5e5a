"""Every path, run one after another so that none slows the next."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sortview_processor.compare import trial
from sortview_processor.compare.designs import DESIGNS
from sortview_processor.compare.gsi_model import GsiModel
from sortview_processor.compare.path import Path, Projected
from sortview_processor.compare.place import Place
from sortview_processor.compare.workload import Workload


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    engine: str
    model: GsiModel | None  # None where the index is the endpoint's own affair.
    refusal: str
    results: dict[str, trial.Result]


def compare(
    place: Place, workload: Workload, model: GsiModel | None, advance: Callable[[int], object]
) -> Comparison:
    paths = {each.name: (Projected if each.definition else Path)(each, place, workload) for each in DESIGNS}
    refusal = paths["key-move"].refusal()
    time.sleep(1)  # Records stamped in the second of a registration count as old, and take the slow road.
    results = {name: trial.run(path, advance) for name, path in paths.items()}
    engine = "MiniStack, a local emulator" if model else place.client.meta.endpoint_url
    return Comparison(workload, engine, model, refusal, results)
