"""The faults that other actors cause: a bad release of the hook, a watch that is down, and a bystander."""

from tests.cluster.sweeps import hook
from tests.cluster.sweeps.hook import BYSTANDER
from tests.cluster.sweeps.run import NotReached, Run
from tests.cluster.sweeps.state import State

BAD_REPLIES = {
    "nothing": {},
    "empty": {"children": [], "attachments": []},
    "misspelt": {"childern": [{"kind": "ConfigMap"}]},
    "error": {"error": "the database is down"},
}
_PRECIOUS = ("Secret/", "PersistentVolumeClaim/")
_COPIED = ("ConfigMap", "Secret", "PersistentVolumeClaim")
_VALUE = "dGhlaXJz"
"""It is valid in a label, and as base64."""


async def bad_release(run: Run, done: int, reply: str, restart: bool) -> None:
    """The hook gives a bad reply at a resync or after a restart, and is then fixed. No data may be lost."""
    await run.play(done)
    before = run.states.pop(done)
    if reply in ("nothing", "empty"):
        run.may_lose = {name for name in before.names() if not name.startswith(_PRECIOUS)}
    if restart:
        await run.until(run.daemon.has_stored_baselines, "the baselines are stored")
        await run.kill()
    hook.bad_releases[run.home] = BAD_REPLIES[reply]
    run.trace.append(f"the hook answers {BAD_REPLIES[reply]}")
    if restart:
        run.start()
    await run.resync()
    del hook.bad_releases[run.home]
    await run.resync()
    await run.rest()
    lost = before.names() - run.states[done].survivors(before) - run.may_lose
    assert not lost, f"{sorted(lost)} did not survive the bad release"


async def watch_down(run: Run, done: int, kind: str) -> None:
    """The watch and the lists of one kind fail while an edit comes. Nothing may be deleted on that view."""
    await run.play(done)
    if not run.daemon.break_watch(kind):
        raise NotReached
    await run.until(run.daemon.knows_of_outage, "the daemon knows of the outage")
    run.daemon.hold(kind)
    start = len(run.trace)
    await run.edit()
    await run.lull()
    deletions = [
        line for line in run.trace[start:] if line.startswith("  DELETE") and "revisions" not in line
    ]
    assert not deletions, f"while the watch was down: {deletions}"
    run.daemon.release()


async def bystander(run: Run, done: int) -> None:
    """Someone copies each child, and adds to every map that we write to. All of that must stay."""
    await run.play(done)
    shared = [each for each in run.states.pop(done).objects.values() if each["kind"] in _COPIED]
    if not shared:
        raise NotReached
    for found in shared:
        metadata = found["metadata"]
        copy = {field: value for field, value in found.items() if field != "status"}
        copy["metadata"] = {field: metadata[field] for field in metadata.keys() & {"labels", "annotations"}}
        copy["metadata"]["name"] = f"{metadata['name']}-{BYSTANDER}"
        await run.request("POST", found["kind"], "", copy, metadata["namespace"])
        theirs = {"metadata": {"labels": {BYSTANDER: _VALUE}, "annotations": {BYSTANDER: _VALUE}}}
        if "data" in found:
            theirs["data"] = {BYSTANDER: _VALUE}
        await run.request("PATCH", found["kind"], metadata["name"], theirs, metadata["namespace"])
    before = await run.read()
    await run.play(min(done + 2, len(run.story.edits)))
    after = await run.read()
    assert _versions(after) == _versions(before), "a bystander's object was changed or deleted"
    for name in after.survivors(before):
        assert _theirs(after.objects[name]) == _theirs(before.objects[name]), (
            f"{name} lost a bystander's field"
        )


def _versions(state: State) -> dict[str, str]:
    """The controller manager writes to a new claim, so we go by what the daemon would change."""
    fields = "uid", "ownerReferences", "labels", "deletionTimestamp"
    return {
        name: [*map(each["metadata"].get, fields), each.get("data")]
        for name, each in state.bystanders.items()
    }


def _theirs(found: dict) -> list:
    maps = found["metadata"].get("labels"), found["metadata"].get("annotations"), found.get("data")
    return [(each or {}).get(BYSTANDER) for each in maps]
