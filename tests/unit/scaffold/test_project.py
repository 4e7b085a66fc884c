"""What `init` writes, and where it refuses to."""

import pytest

from metacontroller.model.errors import InputError
from metacontroller.scaffold import project


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My App_2", "my-app-2-controller"),
        ("db-controller", "db-controller"),
        ("true", "true-controller"),
        ("日本", "my-controller"),
        ("a" * 29 + "-bcd", "a" * 29 + "-controller"),
    ],
)
def test_any_folder_gives_a_valid_name(folder, name):
    assert project.controller_name(folder) == name


def test_a_folder_with_anything_in_it_is_left_alone(tmp_path):
    (tmp_path / "hook.py").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        project.write(tmp_path, "python", "composite")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_new_git_repository_counts_as_empty(tmp_path):
    (tmp_path / ".git").mkdir()
    project.write(tmp_path, "python", "composite")
    assert (tmp_path / "hook.py").is_file()
