import argparse
import json

from braffast.cli import check
from tests.cohort.tables import touch, write


def run(*arguments):
    parser = argparse.ArgumentParser()
    check.add_arguments(parser)
    return check.run(parser.parse_args(map(str, arguments)))


def test_a_sound_cohort(tmp_path, capsys):
    touch(tmp_path, "a.svs", "b.svs", "c.svs")
    table = write(tmp_path, "slide,patient,BRAF", "a,1,MUT", "b,2,WT", "c,2,WT", "d,3,NA")
    assert run(table, "--label", "braf") == 0
    said = capsys.readouterr().out
    assert "Positive class: BRAF = MUT (1 slide of 1 patient)" in said
    assert "row 5, d: no label ('NA')" in said
    assert run(table, "--label", "braf", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["positive"], found["negative"], found["patients"]) == (1, 2, 2)
    assert found["skipped"] == [{"name": "d", "row": "row 5", "reason": "no label ('NA')"}]


def test_every_problem_is_listed_and_json_is_still_printed(tmp_path, capsys):
    table = write(touch(tmp_path, "a.svs"), "slide,label", "a,1", *(f"s{i},0" for i in range(30)))
    assert run(table, "--json") == 1
    said = capsys.readouterr()
    assert len(json.loads(said.out)["problems"]) == 30
    assert "row 32: slide 's29' is not found" in said.err
    assert run(tmp_path / "none.csv", "--json") == 1
    assert json.loads(capsys.readouterr().out)["usable"] is False
