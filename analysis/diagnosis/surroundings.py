"""The large transfers around some connections, which may fill their links or keep a queue."""

from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis.diagnosis import obstacles, reading
from flowfit.analysis.diagnosis.path.neighbours import SMALLEST_BYTES, Neighbours
from flowfit.analysis.diagnosis.path.queues import Queues, Transfer
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import CONNECTION, Measured


class Surroundings(NamedTuple):
    #: The transfers' rows of `connections`.
    connections: pl.DataFrame
    neighbours: Neighbours
    queues: Queues

    @classmethod
    def of(cls, measured: Measured, cuts: pl.DataFrame, joined: Joined) -> "Surroundings":
        """Of the large ones among those that were `measured`."""
        large = measured.flows.filter(col("unique_bytes") >= SMALLEST_BYTES)
        connections = measured.connections.join(
            large, on=CONNECTION, how="semi", maintain_order="left"
        ).join(obstacles.among(measured), on=CONNECTION, how="anti", maintain_order="left")
        own = measured.flows.filter(col("unique_bytes") > 0).join(
            connections, on=CONNECTION, how="semi", maintain_order="left"
        )
        every = reading.flows_of(measured, own, cuts, joined) if len(own) else {}
        flows = {key: flow for key, flow in every.items() if flow.unique_bytes >= SMALLEST_BYTES}
        neighbours = Neighbours(flows.values())
        ends = connections.select("client_ip", "client_flow_id", "server_flow_id")
        transfers = (
            Transfer(flows[each], client_ip, neighbours)
            for client_ip, *flow_ids in ends.iter_rows()
            for each in flow_ids
            if each in flows
        )
        return cls(connections, neighbours, Queues(transfers))
