"""Results as the JUnit XML that CI systems read."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from metacontroller.cases.runner import Result
from metacontroller.runtime.text import printable


def report(results: Sequence[Result]) -> bytes:
    """One test suite for each hook's folder, with one test for each case."""
    root = Element("testsuites", _totals(results))
    for folder in dict.fromkeys(result.case.project.folder for result in results):
        name = printable(folder.resolve().name)
        of_folder = [result for result in results if result.case.project.folder == folder]
        suite = SubElement(root, "testsuite", _totals(of_folder), name=name)
        for result in of_folder:
            case_name = printable(result.case.name)
            test = SubElement(suite, "testcase", classname=name, name=case_name, time=f"{result.seconds:.3f}")
            _add_outcome(test, result)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _add_outcome(test: Element, result: Result) -> None:
    for tag, cause in (("failure", result.failure), ("error", result.error)):
        if cause:
            text = _as_xml_allows(cause)
            SubElement(test, tag, message=text.partition("\n")[0]).text = text
    if result.failure:
        SubElement(test, "system-out").text = _as_xml_allows(result.output)
    if result.warnings:
        SubElement(test, "system-err").text = _as_xml_allows("\n".join(result.warnings))


def _totals(results: Sequence[Result]) -> dict[str, str]:
    failures = [result for result in results if result.failure]
    errors = [result for result in results if result.error]
    seconds = sum(result.seconds for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(len(failures)),
        "errors": str(len(errors)),
        "time": f"{seconds:.3f}",
    }


def _as_xml_allows(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
