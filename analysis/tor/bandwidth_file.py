"""Reads what one bandwidth scanner measured (bandwidth-file-spec, versions 1.0 to 1.9)."""

import hashlib
from datetime import UTC, datetime

import polars as pl

from flowfit.analysis.tor.documents import Document
from flowfit.analysis.tor.listing import MAX_RELAYS, Listing


def parse(document: Document) -> Listing:
    """Raises DocumentError. The format has no end mark, so a cut between lines goes unseen."""
    text = document.content.decode(errors="replace")
    lines = pl.DataFrame({"line": text.split("\n")}).with_row_index("number")

    def value(key: str) -> pl.Expr:
        return pl.col("line").str.extract(rf"(?:^|\s){key}=(\S+)")

    def rate_bps(key: str) -> pl.Expr:
        return 8 * value(key).cast(pl.UInt64, strict=False).cast(pl.Float64)

    limit = pl.min_horizontal(rate_bps("desc_bw_avg"), rate_bps("desc_bw_bur"))
    observed = rate_bps("desc_bw_obs_last")
    # A relay with vote=0 was not measured, and its bw is a filler.
    is_unmeasured = value("vote").eq_missing("0")
    relays = lines.filter(pl.col("line").str.contains(r"(?:^|\s)(?:node_id|bw)=")).select(
        "number",
        fingerprint=value("node_id").str.extract(r"^\$?([0-9A-Fa-f]{40})$").str.to_uppercase(),
        nickname=value("nick"),
        consensus_weight=value("bw").cast(pl.UInt32, strict=False).cast(pl.Int64),
        is_unmeasured=is_unmeasured,
        advertised_bps=pl.when(observed.is_not_null()).then(pl.min_horizontal(limit, observed)),
        rate_limit_bps=limit,
        scanned_bps=rate_bps("bw_mean"),
    )
    if not 0 < len(relays) <= MAX_RELAYS:
        raise document.error(f"the bandwidth file lists no relays, or over {MAX_RELAYS:,}")
    unsound = relays.filter(pl.col("fingerprint").is_null() | pl.col("consensus_weight").is_null())
    if len(unsound):
        cause = "the line is cut off, or lacks a valid `node_id` or `bw`"
        raise document.error(cause, unsound["number"][0])
    relays = relays.drop("number").unique("fingerprint", keep="last", maintain_order=True)
    relays = relays.with_columns(pl.when(~pl.col("is_unmeasured")).then("consensus_weight"))
    moment = datetime.fromtimestamp(int(text[:10]), UTC)
    digest = hashlib.sha256(relays.write_csv().encode()).hexdigest()[:8]
    name = f"{moment:%Y-%m-%dT%H-%M-%S}-bandwidth-{digest}"
    return Listing(name, "bandwidth", relays, document.origin, moment)
