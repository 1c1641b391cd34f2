import json
from dataclasses import replace

import momentbounds as mb
from momentbounds.theory.errata.catalogue import findings, recomputed
from momentbounds.theory.errata.finding import Check, Evidence


def test_every_finding_recomputes(cli):
    found = json.loads(cli("errata", "--json").out, parse_constant=ValueError)["findings"]
    assert [each["name"] for each in found if not each["confirmed"]] == []
    assert {each["kind"] for each in found if each["name"][0] == "G"} == {"a gap in the argument"}


def test_findings_and_statements_point_to_each_other():
    for finding in findings().values():
        assert all(mb.statement(name) for name in finding.statements)
    assert {record.erratum for record in mb.statements()} <= {None, *findings()}


def test_evidence_that_fails_is_reported():
    failing = Evidence("a trial", {"figure": 1.0}, (Check("it is 2", False),))
    erratum = recomputed(replace(findings()["W4"], evidence=lambda: failing))
    assert not erratum.confirmed
    assert "NOT CONFIRMED" in str(erratum)


def test_one_finding_by_name(cli):
    assert cli("errata", "w4").out.startswith("W4.")
    assert cli("errata", "W99").status == 2
