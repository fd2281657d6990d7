//! The reflector gives each frame back after the path's delay, from the address that it went to.
#![cfg(target_os = "linux")]

mod common;

use flowfit_engine::lab::reflector::Reflector;
use flowfit_engine::scenario::Scenario;
use flowfit_engine::time::{MILLISECOND, NEVER};
use serde_json::json;

#[test]
fn a_frame_comes_back_after_the_delay_with_its_addresses_swapped() {
    let link =
        json!({"delay_s": 0.02, "jitter_s": 0, "jitter_reorders": false, "queue_packets": 9});
    let scenario: Scenario = serde_json::from_value(json!({
        "duration_s": 10, "warmup_s": 0, "forward": [{"link": link}], "reverse": [], "flows": [],
        "cross_traffic": [],
    }))
    .unwrap();
    let frame = [vec![0; 14], common::Packet::default().headers()].concat();
    let (mut reflector, mut back) = (Reflector::new(&scenario, 1), Vec::new());
    for cut in 0..frame.len() {
        reflector.take(0, &frame[..cut]);
    }
    assert_eq!(reflector.next_time(), NEVER);
    reflector.take(MILLISECOND, &frame);
    reflector.release(21 * MILLISECOND - 1, |due| back.push(due.to_vec()));
    assert!(back.is_empty());
    reflector.release(21 * MILLISECOND, |due| back.push(due.to_vec()));
    assert_ne!(frame[26..30], frame[30..34]);
    assert_eq!(back, [[&frame[..26], &frame[30..34], &frame[26..30], &frame[34..]].concat()]);
}
