import pytest

from bonecast.sources.text_files import read_object
from bonecast.system.errors import BonecastError


def test_a_file_from_notepad_is_read(tmp_path):
    (tmp_path / "a.json").write_bytes(b'\xef\xbb\xbf{\r\n"a": 1}\r\n')
    assert read_object(tmp_path / "a.json", "{}") == {"a": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON.*like EXAMPLE"),
        (b'{\n"a" 1}', "not valid JSON.*line 2"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
        (b"[1]", "does not hold a JSON object"),
        (b'{"a": 1, "a": 2}', "gives 'a' twice"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_faults_name_the_file(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(BonecastError, match=rf"a\.json .*{message}"):
        read_object(tmp_path / "a.json", "EXAMPLE")
