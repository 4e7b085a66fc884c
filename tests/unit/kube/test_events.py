"""Which Events are taken on, when very many parents have something to say."""

from metacontroller.kube.events import Recorder
from metacontroller.model.objects import CONFIG_MAPS
from tests.builders import cached_object
from tests.unit.virtual_time import ManualClock


def flooded(parents):
    """Each parent has a budget of two, and news in each of three rounds."""
    recorder, entries = (
        Recorder(None, 1e-6, 2, ManualClock()),
        [cached_object(name=f"p{n}") for n in range(parents)],
    )
    taken = [
        recorder.record(CONFIG_MAPS, each, "SyncError", f"attempt {attempt}", warning=True)
        for attempt in range(3)
        for each in entries
    ]
    return recorder, sum(taken)


def test_budgets_hold_however_many_parents_fail():
    assert flooded(4500)[1] == 2 * 4500


def test_a_deletion_is_recorded_first_though_warnings_fill_the_queue():
    recorder, taken = flooded(6000)
    assert taken < 2 * 6000
    recorder.record_writes(CONFIG_MAPS, cached_object(), "Deleted", ["ConfigMap shop/a"], "gone")
    assert recorder._waiting.get_nowait()[2].reason == "Deleted"
