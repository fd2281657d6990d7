//! No row of elements invents, corrupts or silently loses a packet, whatever is sent through it.

mod common;

use flowfit_engine::path::{Cause, Contents, Header, Kind, Observer, Packet, Path, Place};
use flowfit_engine::scenario::Direction::{self, Forward, Reverse};
use flowfit_engine::scenario::Scenario;
use flowfit_engine::seq::Seq;
use flowfit_engine::time::{MICROSECOND, Nanos, SECOND};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const FLOWS: u32 = 3;

fn link(reorders: bool) -> impl Strategy<Value = Value> {
    let red = json!({"min_packets": 1, "max_packets": 5, "max_p": 0.5, "weight": 0.3});
    let choices = (select(vec![None, Some(1e6), Some(1e8)]), 0.0..0.02, 0..20, any::<[bool; 3]>());
    choices.prop_map(move |(rate, delay, queue, [jitters, has_red, counts_bytes])| {
        json!({"link": {
            "rate_bps": rate, "delay_s": delay, "queue_packets": queue,
            "jitter_s": if jitters { 0.005 } else { 0.0 }, "jitter_reorders": reorders,
            "queue_bytes": counts_bytes.then_some(5000), "red": has_red.then_some(&red),
        }})
    })
}

/// The elements that keep each flow's packets in order.
fn orderly() -> impl Strategy<Value = Value> {
    let losses = ["bernoulli", "correlated", "drop_tail", "gilbert_elliott", "periodic"];
    let schemes = ["cbq", "pfq", "tcr", "postack", "postack_drr"];
    prop_oneof![
        link(false),
        (select(vec!["shaper", "policer"]), 1500..9000).prop_map(|(kind, burst)| {
            let queue = if kind == "shaper" { 5 } else { 0 };
            json!({kind: {"rate_bps": 2e6, "burst_bytes": burst, "queue_packets": queue}})
        }),
        (select(losses.to_vec()), select(vec!["data", "acks", "all"])).prop_map(|(kind, which)| {
            json!({"loss": {
                "kind": kind, "packets": which, "p": 0.1, "q": 0.5, "every": 7,
                "to_bad": 0.1, "to_good": 0.5, "good_loss": 0.0, "bad_loss": 1.0,
            }})
        }),
        Just(json!({"mix": {"kind": "simple_proxy", "delay_s": 0.003}})),
        Just(json!({"mix": {"kind": "timed", "interval_s": 0.01, "keep_flow_order": true}})),
        Just(json!({"capture": {}})),
        (select(vec!["codel", "fq_codel"]), any::<[bool; 2]>(), 0..20).prop_map(
            |(kind, [ecn, varies], queue)| {
                let variation = json!({"sigma": 1, "interval_s": 0.01, "correlation": 0.5});
                json!({"link": {
                    "rate_bps": 1e6, "delay_s": 0.01, "queue_packets": queue, "jitter_s": 0,
                    "jitter_reorders": false, "variation": varies.then_some(variation),
                    kind: {"target_s": 0.002, "interval_s": 0.01, "ecn": ecn},
                }})
            }
        ),
        Just(json!({"link": {
            "trace": [[0.01, 0], [0.02, 1e7]], "delay_s": 0, "queue_packets": 9, "jitter_s": 0,
            "jitter_reorders": false,
        }})),
        any::<bool>().prop_map(|thins| json!({"batch": {"interval_s": 0.01, "thin_acks": thins}})),
        Just(json!({"outage": {"start_s": 0.01, "length_s": 0.02, "every_s": 0.1}})),
        Just(json!({"mtu": {"packet_bytes": 1000, "icmp": false}})),
        vec((select(schemes.to_vec()), any::<bool>(), 1..30u32), 2).prop_map(|classes| {
            let class = |(name, (scheme, borrow, queue)): (&str, (&str, bool, u32))| {
                json!({
                    "name": name, "scheme": scheme, "rate_bps": 1e6,
                    "borrow": borrow, "queue_packets": queue,
                })
            };
            let classes: Vec<_> = ["a", "b"].into_iter().zip(classes).map(class).collect();
            json!({"gateway": {"rate_bps": 3e6, "classes": classes}})
        }),
    ]
}

fn any_element() -> impl Strategy<Value = Value> {
    prop_oneof![
        6 => orderly(),
        1 => link(true),
        1 => Just(json!({"detour": {"p": 0.2, "delay_s": 0.01}})),
        1 => Just(json!({"mix": {"kind": "stop_and_go", "mean_delay_s": 0.004}})),
        1 => Just(json!({"mix": {"kind": "timed", "interval_s": 0.01, "keep_flow_order": false}})),
    ]
}

fn scenario(forward: &[Value], reverse: &[Value], duration_s: f64) -> Scenario {
    // The path asks of a flow only that it exists, and for its class.
    let source = |count, class| {
        json!({
            "count": count, "gateway_class": class, "start_s": 0, "start_gap_s": 0,
            "start_spread_s": 0, "kind": "constant", "direction": "forward", "rate_bps": 1,
            "packet_bytes": 100, "mean_on_s": 1, "mean_off_s": 1, "captured": true,
        })
    };
    let scenario = json!({
        "duration_s": duration_s, "warmup_s": 0, "forward": forward, "reverse": reverse,
        "flows": [], "cross_traffic": [source(FLOWS - 1, "a"), source(1, "b")],
    });
    serde_json::from_value(scenario).unwrap()
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    time: Nanos,
    direction: Direction,
    header: Header,
}

fn traffic() -> impl Strategy<Value = Vec<Sent>> {
    let gap = prop_oneof![Just(0), 0..3000 * MICROSECOND];
    let kinds = vec![Kind::Data, Kind::Data, Kind::Ack, Kind::Ack, Kind::Syn, Kind::Fin];
    let one = (gap, any::<bool>(), 0..FLOWS, select(kinds), 1..1460u32, any::<[u32; 2]>());
    vec(one, 1..300).prop_map(|packets| {
        let sent = |time: &mut Nanos,
                    (gap, is_forward, flow, kind, size, [seq, ack]): (
            Nanos,
            _,
            _,
            _,
            _,
            [u32; 2],
        )| {
            *time += gap;
            let payload = if kind == Kind::Data { size } else { 0 };
            let (seq, ack, bytes) = (Seq(seq), Seq(ack), 40 + payload);
            let header = Header { payload, ..Header::new(flow, kind, bytes, seq, ack, 60_000) };
            Some(Sent {
                time: *time,
                direction: if is_forward { Forward } else { Reverse },
                header,
            })
        };
        packets.into_iter().scan(0, sent).collect()
    })
}

/// Each packet's body is its place in what was sent.
#[derive(Default)]
struct Outcome {
    delivered: Vec<(Nanos, Direction, Packet<usize>)>,
    dropped: Vec<Packet<usize>>,
    remaining: Vec<(Direction, Packet<usize>)>,
    counted_drops: i64,
}

impl Observer<usize> for Outcome {
    fn dropped(&mut self, _: Nanos, _: Place, _: Cause, packet: Packet<usize>) {
        self.dropped.push(packet);
    }

    fn captured(&mut self, _: Nanos, _: Direction, _: &mut Packet<usize>) {}

    fn too_big(&mut self, _: Nanos, _: &mut Packet<usize>, _: u32) -> Packet<usize> {
        unreachable!("no element here sends ICMP")
    }
}

fn drive(scenario: &Scenario, seed: u64, sent: &[Sent]) -> Outcome {
    let (mut path, mut outcome) = (Path::new(scenario, seed), Outcome::default());
    let run_until = |path: &mut Path<usize>, outcome: &mut Outcome, limit: Nanos| {
        while path.next_time() < limit.min(scenario.duration) {
            let now = path.next_time();
            let left = path.step(outcome);
            outcome.delivered.extend(left.map(|(direction, packet)| (now, direction, packet)));
        }
    };
    for (body, &Sent { time, direction, header }) in sent.iter().enumerate() {
        run_until(&mut path, &mut outcome, time);
        path.send(time, direction, Box::new(Contents { header, body }), &mut outcome);
    }
    run_until(&mut path, &mut outcome, scenario.duration);
    let rows = path.summary(scenario.duration);
    outcome.counted_drops = rows.iter().map(|row| row.dropped_packets).sum();
    Outcome { remaining: path.into_remaining(), ..outcome }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn each_packet_has_one_fate_and_keeps_its_header(
        forward in vec(any_element(), 0..5),
        reverse in vec(any_element(), 0..5),
        sent in traffic(),
        duration_s in prop_oneof![0.01..0.3, Just(1000.0)],
        seed: u64,
    ) {
        let outcome = drive(&scenario(&forward, &reverse, duration_s), seed, &sent);
        let delivered = outcome.delivered.iter().map(|(_, direction, packet)| (direction, packet));
        let remaining = outcome.remaining.iter().map(|(direction, packet)| (direction, packet));
        let mut fates: Vec<_> = outcome.dropped.iter().map(|packet| packet.body).collect();
        for (&direction, packet) in delivered.chain(remaining) {
            let original = sent[packet.body];
            prop_assert_eq!(direction, original.direction);
            prop_assert!(packet.header.window <= original.header.window);
            prop_assert_eq!(packet.header, Header { window: packet.header.window, ..original.header });
            fates.push(packet.body);
        }
        fates.sort_unstable();
        prop_assert_eq!(fates, (0..sent.len()).collect::<Vec<_>>());
        prop_assert_eq!(outcome.counted_drops, outcome.dropped.len() as i64);
        prop_assert!(outcome.delivered.is_sorted_by_key(|(time, ..)| *time));
        prop_assert!(outcome.delivered.iter().all(|(time, _, p)| *time >= sent[p.body].time));
        prop_assert!(duration_s < 1000.0 || outcome.remaining.is_empty());
    }

    #[test]
    fn only_mixes_and_jitter_reorder_a_flow(
        forward in vec(orderly(), 0..5), sent in traffic(), seed: u64,
    ) {
        let outcome = drive(&scenario(&forward, &[], 1000.0), seed, &sent);
        for flow in 0..FLOWS {
            let own = outcome.delivered.iter().filter(|d| d.1 == Forward && d.2.header.flow == flow);
            prop_assert!(own.is_sorted_by_key(|(.., packet)| packet.body));
        }
    }

    #[test]
    fn a_token_bucket_never_passes_more_than_its_rate_and_burst(
        kind in select(vec!["shaper", "policer"]), burst in 1500..9000i64, sent in traffic(),
    ) {
        let queue = if kind == "shaper" { 50 } else { 0 };
        let bucket = json!({kind: {"rate_bps": 8e5, "burst_bytes": burst, "queue_packets": queue}});
        let mut passed = drive(&scenario(&[bucket], &[], 1000.0), 1, &sent).delivered;
        passed.retain(|(_, direction, _)| *direction == Forward);
        for (first, (start, ..)) in passed.iter().enumerate() {
            let mut bytes = 0;
            for (time, _, packet) in &passed[first..] {
                bytes += i64::from(packet.header.bytes);
                prop_assert!(bytes <= burst + 100_000 * (time - start) / SECOND);
            }
        }
    }
}
