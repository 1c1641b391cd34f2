import json


def test_every_finding_recomputes(cli):
    found = json.loads(cli("errata", "--json").out, parse_constant=ValueError)["findings"]
    assert [each["name"] for each in found if not each["confirmed"]] == []
    assert {each["kind"] for each in found if each["name"][0] == "G"} == {"a gap in the argument"}


def test_one_finding_by_name(cli):
    assert cli("errata", "w4").out.startswith("W4.")
    assert cli("errata", "W99").status == 2
