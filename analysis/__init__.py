"""Raw data to tables, the models applied to them, and the database."""

#: By default, a flow with less data gets no fits or predictions.
BULK_MIN_BYTES = 500_000
#: `flowfit explain` shows so many connections.
MOST_SHOWN = 5
