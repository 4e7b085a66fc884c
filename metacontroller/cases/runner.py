"""Runs cases one after another on one local cluster."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from metacontroller.cases import checking, exports, outline, recording, updating
from metacontroller.cases.files import HEADER, Case, Step, is_deletion
from metacontroller.cases.reset import Baseline
from metacontroller.cases.rest import NoRest, wait_for_no_controllers, wait_for_rest
from metacontroller.cases.steps import Applier
from metacontroller.cases.transcript import CaseFailed, Transcript
from metacontroller.dev import objects
from metacontroller.dev.admin import Listing
from metacontroller.dev.cluster import LocalCluster
from metacontroller.dev.control_plane import START_SECONDS
from metacontroller.dev.hook import Hook
from metacontroller.dev.ports import claim_port
from metacontroller.install.files import Document
from metacontroller.model import jsontext
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.runtime.clock import Clock

_EXIT_SECONDS = 2


class Result(NamedTuple):
    """How a case went. Its texts have no Secret value."""

    case: Case
    seconds: float
    failure: str | None
    """The step that failed, and why."""
    output: str
    """What the hook printed, and what the daemon did."""
    warnings: Sequence[str] = ()
    error: str | None = None
    """Why the case could not be run, such as a hook that does not start."""


def run(
    cases: Sequence[Case], timeout: float, clock: Clock, *, update: bool
) -> Generator[Result, None, None]:
    """Run the cases, and yield the result of each. Raises Error if the cluster does not work.

    With `update`, the expected files are written in place of being checked.
    """
    transcript = Transcript()
    with claim_port() as port, LocalCluster(transcript.daemon_record) as cluster:
        runner = _Runner(cluster, port, transcript, timeout)
        runner.prepare(cases)
        errors: dict[Path, str] = {}
        for case in cases:
            folder = case.project.folder
            if folder in errors:
                yield Result(case, 0, None, "", error=errors[folder])
                continue
            began = clock.now()
            failure = None
            try:
                if update:
                    runner.update(case)
                else:
                    runner.check(case)
            except CaseFailed as error:
                failure = transcript.scrubber.scrub(str(error))
            except InputError as error:
                errors[folder] = transcript.scrubber.scrub(str(error))
            seconds = clock.now() - began
            yield Result(case, seconds, failure, transcript.text(), transcript.warnings(), errors.get(folder))


class _Runner:
    def __init__(self, cluster: LocalCluster, port: int, transcript: Transcript, timeout: float) -> None:
        self._cluster = cluster
        self._admin = cluster.admin
        self._port = port
        self._transcript = transcript
        self._timeout = timeout
        self._used = False

    def prepare(self, cases: Sequence[Case]) -> None:
        """Install every CRD, wait until all of the cluster works, and remember it as it is then."""
        documents = {case.project.folder: case.project.documents for case in cases}
        applier = Applier(self._cluster.plane, self._port)
        applier.define_kinds([document for each in documents.values() for document in each])
        self._cluster.plane.start_controllers()
        # The garbage collector is the last to start. It has, once this is gone.
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
        metadata = {"name": "garbage", "ownerReferences": [owner]}
        garbage = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        objects.apply(self._admin, objects.Target(CONFIG_MAPS, ("default", "garbage")), garbage)
        wait_for_rest(self._cluster, [CONFIG_MAPS], START_SECONDS, lambda: None)
        self._baseline = Baseline(self._admin)

    def check(self, case: Case) -> None:
        """Play a case, and raise CaseFailed at the first step that does not end as expected."""
        with closing(self._play(case)) as played:
            for step, listing in played:
                self._check_step(step, listing)

    def update(self, case: Case) -> None:
        """Play a case twice, and write what both runs agree on. A case that fails leaves its files alone."""
        first_run = [recording.record(listing, self._transcript.scrubber) for _, listing in self._play(case)]
        # Into the next second, so that the runs do not agree on a time that the hook takes from its clock.
        time.sleep(1 - self._cluster.plane.clock.unix_time() % 1)
        texts: dict[Path, str] = {}
        with closing(self._play(case)) as played:
            for (step, listing), first in zip(played, first_run, strict=True):
                texts |= self._updated_files(step, listing, first)
        for path, text in texts.items():
            try:
                path.write_text(text, encoding="utf-8")
            except OSError as error:
                raise InputError(f"{path}: cannot write it: {error.strerror}") from error

    def _check_step(self, step: Step, listing: Listing) -> None:
        if step.expected is None:
            raise CaseFailed(f"{step.path}: there is no {step.expected_path.name}; --update writes it")
        try:
            expectations = [self._expectation(document) for document in step.expected]
        except InputError as error:
            raise CaseFailed(str(error)) from error
        seen = self._observe(listing, recording.record(listing, self._transcript.scrubber), expectations)
        pairs = checking.paired(expectations, seen)
        found = list(checking.mismatches(pairs, seen.listing, self._transcript.scrubber))
        added = checking.added(pairs, seen, step.outlines or ())
        if step.outlines is not None:
            found += [checking.describe_additions(title, additions) for title, additions in added.items()]
        elif added and not found:
            self._transcript.warn(
                f"there is no {step.outline_path.name}, so what the hook adds cannot be told from what was "
                f"trimmed; run with --update once. Not checked: {_places(added)}"
            )
        if found:
            heading = f"{step.path}: the objects are not as in {step.expected_path.name}"
            raise CaseFailed("\n".join([heading, *found]))

    def _updated_files(self, step: Step, listing: Listing, first: dict[str, Object]) -> dict[Path, str]:
        """The new texts of a step's files, from the objects of the second run and the record of the first."""
        try:
            recorded = recording.common(first, recording.record(listing, self._transcript.scrubber))
        except recording.Unrepeatable as error:
            raise CaseFailed(f"{step.path}: {error}") from error
        expectations = []
        for document in step.expected or ():
            # An object of a kind that no longer exists is dropped, like any other that is gone.
            with suppress(InputError):
                expectations.append(self._expectation(document))
        seen = self._observe(listing, recorded, expectations)
        pairs = checking.paired(expectations, seen)
        outlines = [outline.outline_of(entry) for entry in recorded.values()]
        before = step.outlines or []
        if step.outlines is None and expectations:
            # Nothing says what this file was trimmed from, so all that it lacks counts as trimmed.
            before = outlines
            if added := checking.added(pairs, seen, ()):
                self._transcript.warn(
                    f"taken as trimmed from {step.expected_path.name}: {_places(added)}. "
                    "To check these too, delete that file and run with --update again"
                )
        entries = updating.updated(pairs, seen, before)
        texts = {step.outline_path: outline.as_text(outlines)}
        # A file that needs no change keeps its comments and its order.
        if step.expected is None or _unordered(entries) != _unordered([each.body for each in step.expected]):
            texts[step.expected_path] = HEADER + recording.as_yaml(entries)
        return texts

    def _observe(
        self, listing: Listing, recorded: dict[str, Object], expectations: Sequence[checking.Expectation]
    ) -> checking.Observation:
        unlisted = {expectation.target.resource for expectation in expectations} - listing.keys()
        return checking.Observation(listing | self._admin.listing(unlisted), recorded)

    def _expectation(self, document: Document) -> checking.Expectation:
        with objects.blaming(document):
            target = objects.locate(self._admin, document.body)
        body = exports.as_expected(document.body)
        return checking.Expectation(target, body, written=document.body, absent=is_deletion(document))

    def _play(self, case: Case) -> Generator[tuple[Step, Listing], None, None]:
        """Take each step on a clean cluster with a new hook, and yield the objects once they rest."""
        project = case.project
        self._clean_up()
        self._transcript.clear()
        hook = Hook(
            project.folder,
            project.command,
            port=self._port,
            kubeconfig=self._cluster.plane.kubeconfig(),
            show=self._transcript.hook_output,
        )
        with ExitStack() as cleanup:
            cleanup.callback(hook.stop)
            self._start(hook, project.folder)
            applier = Applier(self._cluster.plane, self._port)
            applier.set_up(project.documents)
            for step in case.steps:
                self._transcript.begin_step(step.path.name)
                try:
                    applier.take(step.documents)
                except InputError as error:
                    raise CaseFailed(str(error)) from error
                yield step, self._rest(step, applier, hook)

    def _rest(self, step: Step, applier: Applier, hook: Hook) -> Listing:
        try:
            listing = wait_for_rest(self._cluster, applier.resources, self._timeout, self._transcript.check)
            if self._transcript.has_unmanaged_children:
                listed = {resource.group_kind for resource in listing}
                others = [
                    resource for resource in self._admin.all_resources() if resource.group_kind not in listed
                ]
                listing |= self._admin.listing(others)
            return listing
        except (NoRest, CaseFailed) as error:
            hook.wait_for_exit(_EXIT_SECONDS)
            raise CaseFailed(f"{step.path}: {error}") from error
        finally:
            if (status := hook.exit_status()) is not None:
                self._transcript.warn(f"the hook exited with status {status}")
            self._transcript.learn_secrets(self._admin.objects(SECRETS))

    def _start(self, hook: Hook, folder: Path) -> None:
        clock = self._cluster.plane.clock
        # Not --timeout, since the hook may have to be compiled first.
        deadline = clock.now() + START_SECONDS
        hook.restart()
        while not hook.listens():
            status = hook.exit_status()
            if status is not None or clock.now() > deadline:
                hook.stop()
                cause = "does not listen on $PORT" if status is None else f"exited with status {status}"
                raise InputError(f"the hook in {folder} {cause}\n{self._transcript.text()}".rstrip())
            time.sleep(0.02)

    def _clean_up(self) -> None:
        if self._used:
            self._baseline.remove_controllers()
            wait_for_no_controllers(self._cluster)
            self._baseline.restore()
            # The next controller starts on the same caches, which must have seen all of that.
            wait_for_rest(self._cluster, (), START_SECONDS, lambda: None)
        self._used = True


def _places(added: dict[str, list[outline.Addition]]) -> str:
    return "; ".join(f"{title} ({', '.join(path for path, _ in found)})" for title, found in added.items())


def _unordered(entries: Sequence[Object]) -> list[bytes]:
    return sorted(map(jsontext.canonical, entries))
