"""Captures in ZIP and tar archives are read where they lie, each under its own name."""

import bz2
import gzip
import hashlib
import io
import lzma
import random
import shlex
import struct
import subprocess
import sys
import tarfile
import time
import zipfile

import polars as pl
import pytest
import tor_files
from hypothesis import given
from hypothesis import strategies as st
from product import call, flowfit, query
from test_capture_files import FRAMES, PLAIN, section
from test_cluster import FLOWFIT, UPLOAD, beside
from traces import pcap

from flowfit import read_capture
from flowfit.analysis.tor.reading import Contents
from flowfit.collectors.files import as_given, discover
from flowfit.collectors.members import members_of

SHORT = pcap(FRAMES[:30], 101)
MEMBERS = {
    "dir/a.pcap": PLAIN,
    "__MACOSX/dir/._a.pcap": b"\0\5\x16\7" + bytes(60),
    "dir/._b.pcapng.gz": b"\0\5\x16\7" + bytes(60),
    "notes.txt": b"taken on Monday",
    "dir/b.pcapng.gz": gzip.compress(section(FRAMES[:30])),
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.mkdir("dir")
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members, form=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def extract(folder, content, *flags, status=0):
    """The rows of `inputs` by their names within the archive, and each capture's frames."""
    (folder / "x").write_bytes(content)
    call("extract", folder / "x", "-o", folder / "out", *flags, status=status)
    inputs, captures = (
        pl.read_parquet(folder / f"out/{t}.parquet") for t in ("inputs", "captures")
    )

    def within(path):
        return path.removeprefix(str(folder / "x")).removeprefix("/")

    return (
        {within(row["path"]): row for row in inputs.to_dicts()},
        {within(name): frames for name, frames in captures.select("capture", "frames").rows()},
    )


def refusal(folder, content):
    (folder / "x").write_bytes(content)
    return call("extract", folder / "x", "-o", folder / "out", status=2).output


ARCHIVES = {
    "zip": zipped(MEMBERS),
    "zip, stored": zipped(MEMBERS, zipfile.ZIP_STORED),
    "zip, bzip2": zipped(MEMBERS, zipfile.ZIP_BZIP2),
    "zip, lzma": zipped(MEMBERS, zipfile.ZIP_LZMA),
    "tar": tarred(MEMBERS),
    "gnu tar.gz": gzip.compress(tarred(MEMBERS, tarfile.GNU_FORMAT)),
    "tar.xz": lzma.compress(tarred(MEMBERS)),
    "tar.bz2": bz2.compress(tarred(MEMBERS)),
    "tars joined": b"".join(tarred({name: content}) for name, content in MEMBERS.items()),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_each_capture_in_an_archive_is_one_of_its_own(tmp_path, name):
    inputs, frames = extract(tmp_path, ARCHIVES[name])
    assert frames == {"dir/a.pcap": len(FRAMES), "dir/b.pcapng.gz": 30}
    assert {name: (row["status"], row["size_bytes"]) for name, row in inputs.items()} == {
        "dir/a.pcap": ("ok", len(PLAIN)),
        "dir/b.pcapng.gz": ("ok", len(MEMBERS["dir/b.pcapng.gz"])),
        "notes.txt": ("ignored", 15),
    }
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "x"]


@pytest.mark.parametrize(
    "command", ["zip -qr - .", "zip -qr -fz ../z.zip . && cat ../z.zip", "tar cz ."]
)
def test_an_archive_from_the_format_s_own_program(tmp_path, program, command):
    program(command.split()[0])
    name = "é" * 70 + ".pcap"
    (folder := tmp_path / "in").mkdir()
    (folder / name).write_bytes(PLAIN)
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=True)
    assert extract(tmp_path, done.stdout)[1] == {name: len(FRAMES)}


def test_an_encrypted_member_is_named_and_the_others_are_used(tmp_path, program):
    (tmp_path / "secret.pcap").write_bytes(PLAIN)
    (tmp_path / "x.zip").write_bytes(zipped({"a.pcap": PLAIN}))
    subprocess.run([program("zip"), "-qPword", "x.zip", "secret.pcap"], cwd=tmp_path, check=True)
    inputs, frames = extract(tmp_path, (tmp_path / "x.zip").read_bytes(), status=3)
    assert list(frames) == ["a.pcap"]
    assert "it is encrypted" in inputs["secret.pcap"]["message"]


def test_a_bad_member_is_named_and_the_others_are_used(tmp_path):
    members = {"header.pcap": SHORT, "checksum.pcap": PLAIN[:-1] + b"!", "good.pcap": SHORT}
    members |= {"cut.pcap": SHORT[:-9], "old.cap": b"snoop\0\0\0", "inner.zip": ARCHIVES["zip"]}
    content = zipped(members, zipfile.ZIP_STORED).replace(PLAIN[:-1] + b"!", PLAIN)
    at = content.index(b"header.pcap") - 30
    inputs, frames = extract(tmp_path, content[:at] + b"?" + content[at + 1 :], status=3)
    assert frames == {"checksum.pcap": len(FRAMES), "good.pcap": 30, "cut.pcap": 29}
    for name, status, cause in [
        ("header.pcap", "rejected", "cannot be read"),
        ("checksum.pcap", "partial", "checksum"),
        ("cut.pcap", "partial", "cut off"),
        ("old.cap", "rejected", "editcap"),
        ("inner.zip", "rejected", "unpack it first"),
    ]:
        assert (inputs[name]["status"], cause in inputs[name]["message"]) == (status, True), name


@pytest.mark.parametrize("compress", [bytes, lambda data: gzip.compress(data, 0)])
def test_a_cut_tar_keeps_what_came_before(tmp_path, compress):
    whole = compress(tarred({"a.pcap": SHORT, "b.pcap": PLAIN, "c.pcap": SHORT}))
    inputs, frames = extract(tmp_path, whole[: len(whole) // 2], status=3)
    assert (frames["a.pcap"], inputs["b.pcap"]["status"]) == (30, "partial")
    assert "members after that place are lost" in inputs[""]["message"]


def overlapping():
    content = bytearray(zipped({"a.pcap": PLAIN, "b.pcap": PLAIN}))
    first, second = (content.rindex(name) - 4 for name in (b"a.pcap", b"b.pcap"))
    content[second : second + 4] = content[first : first + 4]
    return bytes(content)


def endless_name():
    entry = tarfile.TarInfo("././@LongLink")
    entry.type, entry.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    return gzip.compress(entry.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * 2**22) * 1024


REFUSED = {
    "no capture": (lambda: zipped({"notes.txt": b"hello"}), "no capture in it"),
    "cut zip": (lambda: ARCHIVES["zip"][:-40], "`zip -FF`"),
    "compressed zip": (lambda: gzip.compress(ARCHIVES["zip"]), "unpack it first"),
    "overlapping members": (overlapping, "overlap"),
    "endless name": (endless_name, "damaged"),
    "too many members": (
        lambda: gzip.compress(tarfile.TarInfo(".hidden").tobuf() * 1001) * 100,
        "over 100,000 members",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_unusable_archive_is_refused_with_its_cause(tmp_path, name):
    make, cause = REFUSED[name]
    assert cause in refusal(tmp_path, make())


def test_layers_of_compression_share_one_bound(tmp_path):
    size = struct.pack("<I", 16 << 20)
    unknown_block = gzip.compress(b"\x77\0\0\0" + size + bytes((16 << 20) - 12) + size)
    bomb = gzip.compress(section([])) + unknown_block * 200
    assert "expands over 100,000-fold" in refusal(tmp_path, lzma.compress(tarred({"a": bomb})))


def test_names_stay_below_the_archive_and_apart(tmp_path):
    names = ["../../up.pcap", "/up.pcap", "up.pcap (2)", "win\\dows.pcap", "\x1b[2J\n\udcff.pcap"]
    _, frames = extract(tmp_path, tarred(dict.fromkeys(names, SHORT), tarfile.GNU_FORMAT))
    assert list(frames) == [
        "up.pcap",
        "up.pcap (2)",
        "up.pcap (2) (2)",
        "win/dows.pcap",
        r"\x1b[2J\n\xff.pcap",
    ]


@pytest.mark.parametrize("pack", [zipped, lambda members: gzip.compress(tarred(members))])
def test_rotated_files_in_an_archive_are_joined_in_order(tmp_path, pack):
    ring = {f"ring.pcap{n}": pcap(FRAMES[20 * n : 20 * n + 20], 101) for n in (2, 0, 1)}
    inputs, frames = extract(tmp_path, pack(ring), "--rotated")
    assert frames == {"ring.pcap0": 60}
    assert [inputs[name]["frames_before"] for name in ring] == [40, 0, 20]


def test_many_members_take_no_longer_each_than_few(tmp_path):
    def seconds_each(count):
        member = {"padding": bytes(100_000), "a.pcap": pcap(FRAMES[:3], 101)}
        content, start = gzip.compress(tarred(member)) * count, time.process_time()
        assert len(extract(tmp_path, content)[1]) == count
        return (time.process_time() - start) / count

    assert seconds_each(1000) < 3 * seconds_each(50)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "x"


@given(
    name=st.sampled_from(sorted(ARCHIVES)),
    damage=st.lists(st.tuples(st.integers(-700, 700), st.integers(0, 255)), max_size=4),
)
def test_every_member_of_a_damaged_archive_is_used_or_explained(scratch, name, damage):
    content = bytearray(ARCHIVES[name])
    for place, byte in damage:
        content[place] = byte
    scratch.write_bytes(content)
    members = members_of(as_given(scratch))
    assert len({member.name for member in members}) == len(members) > 0
    assert all(bool(member.kind) != bool(member.status and member.message) for member in members)


def test_an_archive_in_a_folder_is_known_by_what_it_holds(tmp_path):
    archives = {
        "captures.bin": (zipped({"notes.txt": b"", "a": PLAIN}), "capture_archive"),
        "bandwidths.tar": (tarred({"bandwidths/a.pcap": PLAIN}), "capture_archive"),
        "tor.tar": (tarred({"first": tor_files.consensus([{}]).encode()}), "archive"),
        "sheet.xlsx": (zipped({"sheet.xml": b"<a/>"}), "ignored"),
    }
    for name, (content, _) in archives.items():
        (tmp_path / name).write_bytes(content)
    found = {file.path.name: file.kind or file.status for file in discover([tmp_path])}
    assert found == {name: kind for name, (_, kind) in archives.items()}


def test_a_capture_late_in_an_archive_of_tor_s_is_not_passed_over_in_silence(tmp_path):
    documents = dict.fromkeys("abc", tor_files.consensus([{}]).encode())
    (tmp_path / "x.tar").write_bytes(tarred(documents | {"d.pcap": PLAIN}))
    assert discover([tmp_path])[0].kind == "archive"
    *_, last = Contents(tmp_path / "x.tar")
    assert str(last) == "d.pcap: a capture among Tor's files; unpack it first"


def test_hard_links_to_one_file_count_once(tmp_path):
    (tmp_path / "a.pcap").write_bytes(PLAIN)
    (tmp_path / "b.pcap").hardlink_to(tmp_path / "a.pcap")
    (tmp_path / "copy.pcap").write_bytes(PLAIN)
    assert [file.path.name for file in discover([tmp_path])] == ["a.pcap", "copy.pcap"]
    done = call("extract", "b.pcap", "a.pcap", "-o", "out", cwd=tmp_path)
    assert done.output.startswith(f"{len(FRAMES)} frames")


def test_explain_takes_an_archive_or_a_file_in_it(tmp_path):
    (tmp_path / "x.zip").write_bytes(ARCHIVES["zip"])
    (tmp_path / "a.pcap").write_bytes(PLAIN)
    plain, whole, member = (
        call("explain", name, cwd=tmp_path) for name in ("a.pcap", "x.zip", "x.zip/dir/a.pcap")
    )
    assert plain.stdout == member.stdout
    assert "captured at several points, and counts once" in whole.stdout
    with pytest.warns(UserWarning, match="name another, such as .*x.zip/dir/b.pcapng.gz"):
        read_capture(tmp_path / "x.zip").close()
    assert not member.stderr
    assert "no such file" in call("explain", "x.zip/c.pcap", cwd=tmp_path, status=2).output


def test_a_run_labels_draws_and_hashes_an_archive_s_captures(tmp_path):
    content = ARCHIVES["tar.xz"]
    (tmp_path / "x.txz").write_bytes(content)
    (tmp_path / "sheet.csv").write_text("capture,site,phase\nx.txz,home,\nx.txz/dir/a.pcap,,after")
    (tmp_path / "config.yaml").write_text("{inputs: x.txz, samples: sheet.csv}")
    flowfit("run", "--config", "config.yaml", cwd=tmp_path)
    results, a, b = (
        tmp_path / "results",
        *(f"{tmp_path}/x.txz/dir/{n}" for n in ("a.pcap", "b.pcapng.gz")),
    )

    def rows(sql):
        return [tuple(row.values()) for row in query(results, f"{sql} order by all")]

    assert rows("select capture, value from samples") == [(a, "after"), (a, "home"), (b, "home")]
    assert rows("select distinct capture from segments join flows using (flow_id)") == [(a,)]
    # The second is a copy of the first, which only reading both again can show.
    assert rows("select distinct capture, is_primary from flows") == [(a, True), (b, False)]
    assert rows("from digests") == [(name, hashlib.sha256(content).hexdigest()) for name in (a, b)]
    assert "b.pcapng.gz" in (results / "report.html").read_text()


@pytest.mark.usefixtures("user_namespaces")
def test_an_archive_in_a_store_is_read_and_drawn(tmp_path, program):
    program("weed")
    # The capture and the directory lie beyond what is fetched to tell an object's kind.
    members = {"noise": random.Random(1).randbytes(200_000), "a.pcap": PLAIN}
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.zip").write_bytes(zipped(members))
    (tmp_path / "in/whole.pcap").write_bytes(PLAIN)
    (tmp_path / "upload.py").write_text(UPLOAD)
    upload = f"{shlex.quote(sys.executable)} upload.py in"
    beside("s3", tmp_path, f"{upload} && {FLOWFIT} analyze s3://traces/in/x.zip")
    drawn = "select distinct capture from segments join flows using (flow_id)"
    assert query(tmp_path / "results", drawn) == [{"capture": "s3://traces/in/x.zip/a.pcap"}]
