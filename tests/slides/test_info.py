import argparse

from braffast.cli import info
from braffast.demo.writer import write_ndpi, write_tiff
from tests.slides.pictures import picture

PIXELS = picture(256, 512)


def run(*arguments):
    parser = argparse.ArgumentParser()
    info.add_arguments(parser)
    return info.run(parser.parse_args(map(str, arguments)))


def test_a_bad_slide_does_not_stop_the_rest(tmp_path, capsys):
    write_ndpi(tmp_path / "S1.ndpi", PIXELS, 0.25)
    (tmp_path / "S1.ndpi.ndpa").touch()
    (tmp_path / "A.svs").write_text("not a slide")
    assert run(tmp_path) == 1
    out, err = capsys.readouterr()
    assert "A.svs: this is not a slide" in err
    assert "level 2     32 × 16 px, downsample 16, 4 µm/px" in out
    assert "S1.ndpi.ndpa" in out
    assert "level 1 shrunk by 2: 64 × 32 px at 2 µm/px" in out


def test_unknown_given_and_forced_resolutions(tmp_path, capsys):
    write_tiff(tmp_path / "none.tif", PIXELS, None)
    write_tiff(tmp_path / "coarse.tif", PIXELS, 4.0)
    for arguments, status, words in [
        (["none.tif"], 0, "unknown; give it with --mpp"),
        (["none.tif", "--mpp", 0.5], 0, "level 1 as it is"),
        (["coarse.tif"], 0, "too coarse"),
        (["coarse.tif", "--mpp", 0.5], 1, "contradicts"),
        (["coarse.tif", "--mpp", 0.5, "--force-mpp"], 0, "0.5 µm/px, from --mpp"),
    ]:
        assert run(tmp_path / arguments[0], *arguments[1:]) == status
        assert words in "".join(capsys.readouterr())
