//! The per-packet work of flowfit.
//!
//! Data flows one way: [`capture`] yields frames, [`decode`] finds their TCP headers,
//! [`connections`] sorts those into batches, [`tcp`] analyses each connection, and [`tables`]
//! holds the rows. [`extract`] connects the stages. [`sketch`] reads a few flows again, to draw
//! them, and [`join`] those that were captured at several points, to compare them.
//!
//! [`directory`] does the work per line on Tor's documents, and [`transfer`] the work per round of
//! the model of transfer times.
//!
//! Captures can also be made: [`sim`] runs a [`scenario`]'s senders and receivers over its
//! [`path`], and `lab` takes the kernel's own over it. Both run the programs of `application`.

mod application;
pub mod capture;
pub mod connections;
pub mod decode;
pub mod directory;
pub mod extract;
pub mod join;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod path;
mod prefetch;
#[cfg(feature = "python")]
mod python;
mod random;
mod ranges;
pub mod scenario;
pub mod segment;
pub mod seq;
pub mod sim;
pub mod sketch;
mod sorting;
pub mod tables;
pub mod tcp;
mod temp_file;
pub mod time;
pub mod transfer;
