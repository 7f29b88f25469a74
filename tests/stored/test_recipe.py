import pytest

import braffast as bf


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "r.toml").write_bytes(text.encode(encoding))
    return bf.load_recipe(tmp_path / "r.toml")


def test_a_file_changes_only_what_it_names(tmp_path):
    found = load(tmp_path, 'base = "Paper"\r\nwindow = 8.0 # µ\r\ncosts = 2\r\n', "utf-8-sig")
    assert found == bf.load_recipe("paper").changed(name="r.toml", window=8, costs=(2.0,))
    assert load(tmp_path, "mpp = 1") == bf.load_recipe("default").changed(name="r.toml", mpp=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# empty", "no setting"),
        ("windows = 3", "no setting 'windows'"),
        ("self = 3", "no setting 'self'"),
        ("[recipe]\nwindow = 3", "no setting 'recipe'"),
        ("window = 2.5", "whole number"),
        ("window = true", "whole number"),
        ('window = "3"', "whole number"),
        ("window = 1" + "0" * 400, "whole number"),
        ('base = "paper"\nwindow_stride = 200', "at most window"),
        ('descriptor = "gabor"', "unless base = 'paper'"),
        ('descriptor = "mine"', "first import the module"),
        ("network = 1", "no setting 'network'"),
        ("mpp = nan", "from 0.1 to 20"),
        ("mpp = 1,82", "TOML"),
        ("costs = []", "a list of 1"),
        ("costs = [[1]]", "costs"),
        ('boundary = "mirror"', "'wrap' or 'continuous'"),
        ("base = 1", "'default', 'texture' or 'paper'"),
        ("costs = " + "[" * 9000, "TOML"),
        ("#" * 70_000, "at most"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_explained(tmp_path, text, words):
    with pytest.raises(bf.BraffastError, match=f"r.toml.*{words}"):
        load(tmp_path, text)
