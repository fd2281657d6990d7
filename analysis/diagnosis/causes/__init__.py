"""The causes of slowness, one in each module."""

from flowfit.analysis.diagnosis.causes import (
    ack_path,
    application_window,
    client_time,
    cross_traffic,
    handshake,
    link_full,
    link_full_of_others,
    mtu_black_hole,
    nagle,
    no_window_scaling,
    outage,
    policer,
    random_loss,
    receive_buffer,
    reordering,
    rewritten_window,
    round_trips,
    send_buffer,
    sender_rate,
    server_time,
    shallow_buffer,
    slow_reader,
    slow_start,
    unknown,
)

#: Each takes its time from what those before it have left. So a cause with a sign of its own comes
#: before one that would explain the same waits in a more general way.
CAUSES = [handshake.CAUSE, unknown.ONE_WAY] + [
    module.CAUSE
    for module in (
        mtu_black_hole,
        slow_reader,
        ack_path,
        policer,
        outage,
        link_full,
        link_full_of_others,
        no_window_scaling,
        rewritten_window,
        receive_buffer,
        nagle,
        application_window,
        send_buffer,
        server_time,
        client_time,
        cross_traffic,
        sender_rate,
        slow_start,
        round_trips,
        reordering,
        shallow_buffer,
        random_loss,
        unknown,
    )
]
