"""Runs cases one after another on one local cluster."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from metacontroller.cases import checking, exports, recording
from metacontroller.cases.files import Case, Step, is_deletion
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
from metacontroller.model.errors import InputError
from metacontroller.model.jsontext import Object
from metacontroller.model.objects import CONFIG_MAPS, SECRETS
from metacontroller.runtime.clock import Clock

_HEADER = "# Written by `metacontroller test --update`. Trim it to what matters, but list every child.\n"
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
                if step.expected is None:
                    raise CaseFailed(
                        f"{step.path}: there is no {step.expected_path.name}; --update writes it"
                    )
                try:
                    expectations = [self._expectation(document) for document in step.expected]
                except InputError as error:
                    raise CaseFailed(str(error)) from error
                listing |= self._admin.listing(
                    {each.target.resource for each in expectations} - listing.keys()
                )
                if found := list(checking.mismatches(expectations, listing, self._transcript.scrubber)):
                    heading = f"{step.path}: the objects are not as in {step.expected_path.name}"
                    raise CaseFailed("\n".join([heading, *found]))

    def update(self, case: Case) -> None:
        """Play a case twice, and write what both runs agree on. A case that fails leaves its files alone."""
        first_run = self._record(case)
        # Into the next second, so that the runs do not agree on a time that the hook takes from its clock.
        time.sleep(1 - self._cluster.plane.clock.unix_time() % 1)
        second_run = self._record(case)
        texts = {}
        for step, first, second in zip(case.steps, first_run, second_run, strict=True):
            try:
                texts[step.expected_path] = _HEADER + recording.as_yaml(recording.common(first, second))
            except recording.Unrepeatable as error:
                raise CaseFailed(f"{step.path}: {error}") from error
        for path, text in texts.items():
            try:
                path.write_text(text, encoding="utf-8")
            except OSError as error:
                raise InputError(f"{path}: cannot write it: {error.strerror}") from error

    def _record(self, case: Case) -> list[list[Object]]:
        return [recording.record(listing, self._transcript.scrubber) for _, listing in self._play(case)]

    def _expectation(self, document: Document) -> checking.Expectation:
        with objects.blaming(document):
            target = objects.locate(self._admin, document.body)
        body = exports.as_expected(document.body)
        return checking.Expectation(target, body, absent=is_deletion(document))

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
            return wait_for_rest(self._cluster, applier.resources, self._timeout, self._transcript.check)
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
