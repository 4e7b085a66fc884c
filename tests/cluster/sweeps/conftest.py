"""Says at the end how many fault points were swept."""

from collections import Counter


def pytest_terminal_summary(terminalreporter):
    swept = Counter()
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        swept.update(dict(report.user_properties).get("swept", {}))
    if swept:
        terminalreporter.write_line(f"{swept.total()} fault points swept: {dict(sorted(swept.items()))}")
