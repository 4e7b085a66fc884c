"""Formats test results as JUnit XML, for CI systems."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from metacontroller.runtime.text import printable
from metacontroller.testing.runner import CaseResult


def report(results: Sequence[CaseResult]) -> bytes:
    """Build the XML document, with a test suite for each hook's folder and a test for each case."""
    root = Element("testsuites", _totals(results))
    for folder in dict.fromkeys(result.case.project.folder for result in results):
        name = printable(folder.resolve().name)
        folder_results = [result for result in results if result.case.project.folder == folder]
        suite = SubElement(root, "testsuite", _totals(folder_results), name=name)
        for result in folder_results:
            case_name = printable(result.case.name)
            test = SubElement(suite, "testcase", classname=name, name=case_name, time=f"{result.seconds:.3f}")
            _add_outcome(test, result)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _add_outcome(test: Element, result: CaseResult) -> None:
    for tag, cause in (("failure", result.failure), ("error", result.error)):
        if cause:
            text = _xml_safe(cause)
            SubElement(test, tag, message=text.partition("\n")[0]).text = text
    if result.failure:
        SubElement(test, "system-out").text = _xml_safe(result.output)
    if result.warnings:
        SubElement(test, "system-err").text = _xml_safe("\n".join(result.warnings))


def _totals(results: Sequence[CaseResult]) -> dict[str, str]:
    failures = [result for result in results if result.failure]
    errors = [result for result in results if result.error]
    seconds = sum(result.seconds for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(len(failures)),
        "errors": str(len(errors)),
        "time": f"{seconds:.3f}",
    }


def _xml_safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
