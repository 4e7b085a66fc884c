"""The generated files in the repository are those that the code gives now."""

from scripts import generate


def test_every_generated_file_is_current():
    def on_disk(path):
        file = generate.ROOT / path
        return file.read_text() if file.exists() else None

    stale = [path for path, text in generate.files().items() if on_disk(path) != text]
    assert not stale, "run `make generate`"
