"""How inputs are dealt into jobs."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from flowfit.collectors.files import Found
from flowfit.run import bundles, layout

sizes = st.lists(st.sampled_from([0, 1 << 10, 10 << 20, 30 << 20, 100 << 30]), max_size=30)


def inputs(sizes, name="old"):
    return [[Found(Path(f"/{name}{n}"), "capture", f"{name}{n}", s)] for n, s in enumerate(sizes)]


def test_ten_thousand_small_files_take_twenty_jobs():
    assert len(bundles.deal(inputs([50_000] * 10_000), [])) == 20


@given(sizes, sizes, st.integers(0, 30))
def test_each_file_is_read_once_and_only_changed_bundles_again(old, new, gone):
    before = bundles.deal(inputs(old), [])
    now = inputs(new, "new") + [each for n, each in enumerate(inputs(old)) if n != gone]
    after = bundles.deal(now, before.values())
    dealt = [file.key for bundle in after.values() for file in bundle.files]
    assert sorted(dealt) == sorted(series[0].key for series in now)
    assert len(before.keys() - after.keys()) == (gone < len(old))
    assert all(b.size_bytes <= bundles.MAX_BYTES or len(b.files) == 1 for b in after.values())


def test_bundles_come_back_as_they_were_saved(tmp_path):
    odd = Found(Path("/caf\udce9 {x}"), "capture", "k", 3, "s3://b/k", 7)
    ((key, bundle),) = bundles.deal([[odd, odd]], []).items()
    bundles.save(bundle, tmp_path / layout.manifest(key))
    assert bundles.of_earlier_runs(tmp_path) == [bundle]
