"""Inputs in an S3-compatible store, reached through Snakemake's storage plugin.

Objects are listed and told apart by their first bytes. The job that reads one fetches it.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from flowfit.base.errors import FlowfitError, UsageError
from flowfit.base.keys import key_of
from flowfit.collectors.files import Found, identify

#: Most objects are known by the first. The second holds the largest block of any compression.
_HEAD_BYTES = (64 << 10, 9 << 20)
_CONNECTIONS = 8
_VARIABLES = "SNAKEMAKE_STORAGE_S3_"
#: The answer to a HEAD request has no body, and so only its status for a code.
_DENIED_CODES = ("AccessDenied", "403")

#: An object's `Key`, `Size` and `ETag`, as a listing gives them.
About = dict[str, Any]


class _DeniedError(UsageError):
    """The store's policy does not allow the request."""


def discover(urls: Sequence[str], known: Mapping[str, Found], copies: Path) -> list[Found]:
    """Every object that a URL names or that lies below it, once, in order of URL.

    `copies` is the folder that `fetched` will put them in.
    """
    if not urls:
        return []
    client, listed = _client(urls[0]), dict[str, tuple[About, bool]]()
    for url in urls:
        for name, (about, was_named) in _objects(client, url):
            if was_named or name not in listed:
                listed[name] = about, was_named

    def examine(url: str) -> Found:
        about, was_named = listed[url]
        key = key_of(url, about["Size"], about["ETag"])
        return known.get(key) or _identify(client, url, copies / key, about["Size"], was_named)

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        return list(pool.map(examine, sorted(listed)))


@contextmanager
def fetched(inputs: Iterable[Found]) -> Iterator[bool]:
    """Within the block, each of the inputs that is an object has a copy at its path.

    Yields whether they are all still the versions that were listed.
    """
    objects = {file.url: file for file in inputs if file.url}
    client = _client(next(iter(objects))) if objects else None

    def fetch(url: str, client: Any = client) -> bool:
        file, (bucket, name) = objects[url], _parts(url)
        file.path.parent.mkdir(parents=True, exist_ok=True)
        with _explained(url, client), file.path.open("wb") as copy:
            client.download_fileobj(bucket, name, copy)
            about = client.head_object(Bucket=bucket, Key=name)
        return key_of(url, about["ContentLength"], about["ETag"]) == file.key

    try:
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            are_same = list(pool.map(fetch, objects))
        yield all(are_same)
    finally:
        for file in objects.values():
            file.path.unlink(missing_ok=True)


def _client(url: str) -> Any:
    """The plugin's connection, set up from the variables that Snakemake reads for it.

    If there are no credentials anywhere, its requests are unsigned, which a public bucket takes.
    """
    try:
        import boto3
        import botocore
        from snakemake_storage_plugin_s3 import StorageProvider, StorageProviderSettings
    except ModuleNotFoundError as error:
        remedy = "pip install snakemake-storage-plugin-s3"
        raise UsageError(f"{url}: S3 needs Snakemake's storage plugin: {remedy}") from error
    names = (f.name for f in fields(StorageProviderSettings) if f.metadata.get("env_var"))
    given = {name: os.environ.get(_VARIABLES + name.upper()) for name in names}
    settings = StorageProviderSettings(**{name: value for name, value in given.items() if value})
    with _explained(url):
        if not (settings.access_key or settings.secret_key or boto3.Session().get_credentials()):
            settings.signature_version = botocore.UNSIGNED
        provider = StorageProvider(Path(), logging.getLogger(__name__), settings=settings)
    return provider.s3c.meta.client


@contextmanager
def _explained(url: str, client: Any = None) -> Iterator[None]:
    from boto3.exceptions import Boto3Error
    from botocore import UNSIGNED
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        about = error.response.get("Error", {})
        cause = f"the store answers {about.get('Code')}: {about.get('Message')}"
        if about.get("Code") not in _DENIED_CODES:
            raise UsageError(f"{url}: {cause}") from error
        if client and client.meta.config.signature_version is UNSIGNED:
            cause += f" (no credentials were found; set {_VARIABLES}ACCESS_KEY and SECRET_KEY)"
        raise _DeniedError(f"{url}: {cause}") from error
    except (BotoCoreError, Boto3Error, ValueError) as error:
        raise FlowfitError(f"{url}: {' '.join(str(error).split())}") from error


def _parts(url: str) -> tuple[str, str]:
    """The bucket and the key. As in the AWS command line, nothing in it is an escape."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _objects(client: Any, url: str) -> list[tuple[str, tuple[About, bool]]]:
    """Each object's URL, what the store says of it, and whether it was named itself."""
    bucket, key = _parts(url)
    folder = key if key.endswith("/") or not key else f"{key}/"
    try:
        candidates = _list(client, url, key)
    except _DeniedError as denial:
        if folder == key:
            raise
        candidates = _without_listing_the_parent(client, url, denial)
    found = []
    for about in candidates:
        name = about["Key"]
        is_below = name.startswith(folder) and "/." not in f"/{name[len(folder) :]}"
        if (name == key or is_below) and not name.endswith("/"):
            found.append((f"s3://{bucket}/{name}", (about, name == key)))
    if not found:
        raise UsageError(f"{url}: no such object or folder")
    return found


def _list(client: Any, url: str, prefix: str) -> list[About]:
    with _explained(url, client):
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=_parts(url)[0], Prefix=prefix
        )
        return [about for page in pages for about in page.get("Contents", [])]


def _without_listing_the_parent(client: Any, url: str, denial: UsageError) -> list[About]:
    """A policy may allow only reading, or listing only below one folder."""
    bucket, key = _parts(url)
    with suppress(UsageError), _explained(url):
        head = client.head_object(Bucket=bucket, Key=key)
        return [{"Key": key, "Size": head["ContentLength"], "ETag": head["ETag"]}]
    with suppress(_DeniedError):
        return _list(client, url, f"{key}/")
    # S3 does not tell someone who may not list whether an object is missing or forbidden.
    cause = "no object of that name can be read, and it cannot be listed as a folder"
    raise UsageError(f"{url}: {cause}: {str(denial).removeprefix(f'{url}: ')}")


def _identify(client: Any, url: str, copy: Path, size: int, was_named: bool) -> Found:
    bucket, name = _parts(url)
    with tempfile.NamedTemporaryFile(suffix=name.rpartition("/")[2][-40:]) as head:
        for limit in _HEAD_BYTES:
            try:
                with _explained(url, client):
                    if (start := head.tell()) < size:
                        part = f"bytes={start}-{limit - 1}"
                        body = client.get_object(Bucket=bucket, Key=name, Range=part)["Body"]
                        shutil.copyfileobj(body, head)
            except UsageError as refusal:
                cause = str(refusal).removeprefix(f"{url}: ")
                return Found(Path(name), size_bytes=size, url=url, status="rejected", message=cause)
            head.flush()
            found = identify(Path(head.name), was_named)
            is_unread = found.kind == "capture" and found.first_time_ns is None
            if size <= limit or not (is_unread or "cannot be read" in (found.message or "")):
                break
    return replace(found, path=copy, key=copy.name, size_bytes=found.size_bytes and size, url=url)
