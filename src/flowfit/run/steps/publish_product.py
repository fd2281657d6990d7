"""Publishes a product again, for a workflow that asks for it by its name."""

from pathlib import Path

from flowfit.run import publishing


def main(product: str) -> None:
    publishing.publish(Path(product))
