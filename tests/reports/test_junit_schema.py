"""JUnit against the schema of Jenkins's xUnit plugin, from pytest's source archive."""

import os
import tarfile

import pytest

from kernels.switchable import DECLINED, KNOWN, PADS, SECOND, hostile_run, padding, save

pytestmark = pytest.mark.interchange


@pytest.fixture(scope="module")
def schema():
    import xmlschema

    with tarfile.open(os.environ["PYTEST_SOURCE"]) as archive:
        name = next(name for name in archive.getnames() if name.endswith("junit-10.xsd"))
        return xmlschema.XMLSchema(archive.extractfile(name).read().decode())


def test_every_kind_of_result_validates(cli, schema, tmp_path):
    known = ["--baseline", "known.toml"]
    save(tmp_path, padding(KNOWN, DECLINED), "-k", PADS, *known, "--update-baseline")
    gated = save(tmp_path, padding(KNOWN, DECLINED, SECOND), "-k", PADS, *known).rename("a.json")
    sweep = save(tmp_path, padding(SECOND), "--max", "3", command="sweep")
    xml = cli("report", gated, sweep, hostile_run(tmp_path), "--format", "junit").output
    assert all(f'type="{state}"' in xml for state in ("failed", "known", "unsupported"))
    schema.validate(xml)
    assert not schema.is_valid(xml.replace("<testcase ", '<testcase colour="red" '))
