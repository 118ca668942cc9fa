import pytest

from endcap.errors import EndcapError
from endcap.lake.location import Location


@pytest.mark.parametrize(
    ("warehouse", "identifier"),
    [
        ("main.retail-eu", "`main`.`retail-eu`.`runs`"),
        ("s3a://lake/endcap/", "`delta`.`s3a://lake/endcap/runs`"),
        ("abfss://box@shop.example/w", "`delta`.`abfss://box@shop.example/w/runs`"),
        ("/Volumes/main/retail/files", "`delta`.`/Volumes/main/retail/files/runs`"),
        ("file:///data/a`b", "`delta`.`file:///data/a``b/runs`"),
    ],
)
def test_a_table_is_named_in_sql_as_text(warehouse, identifier):
    assert Location.parse(warehouse).identifier("runs") == identifier


def test_a_path_with_a_dot_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location.parse("./main.retail").folder == tmp_path / "main.retail"


def test_a_credential_in_the_address_is_refused_unseen():
    with pytest.raises(EndcapError, match="credential") as refusal:
        Location.parse("s3a://AKIA:hunter/2@lake/endcap")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("name", ["sales [2025]", "a|b", "a%20b", "a\\b"])
def test_a_folder_that_delta_cannot_read_is_refused_before_it_is_filled(tmp_path, name):
    with pytest.raises(EndcapError, match="Delta cannot read a folder with"):
        Location.parse(tmp_path / name)
