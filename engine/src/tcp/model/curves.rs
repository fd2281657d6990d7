//! How the standard algorithms grow a window while the link is full, and so its rate is steady.

/// RFC 9438 sections 4.6, 5.1 and 4.3.
const CUBIC_BETA: f64 = 0.7;
const CUBIC_C: f64 = 0.4;
const CUBIC_ALPHA: f64 = 0.53;
/// With fast convergence, CUBIC aims for this share of its old peak (RFC 9438 section 4.7).
const CONVERGING: f64 = 0.85;
/// RFC 5681 section 3.1.
const RENO_BETA: f64 = 0.5;
/// Until its first loss, Linux's CUBIC adds a segment for every so many that are acknowledged, or
/// more (`bictcp_update`).
const SEGMENTS_PER_PROBE: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Curve {
    Reno,
    /// It counts ACKs and not bytes, and each ACK covers two segments.
    DelayedReno,
    Cubic,
    ConvergingCubic,
    SlowStart,
    /// Slow start that HyStart ends, and then the growth that reaches `window` at the end.
    HyStart {
        window: f64,
    },
}

/// The state in which a queue formed. Windows are in segments.
pub struct Start {
    /// The flight that fills the link.
    pub level: f64,
    /// The seconds until the epoch ends.
    pub span_s: f64,
    /// Segments a second.
    pub rate: f64,
    /// The window before the latest reduction, and the seconds since.
    pub reduction: Option<(f64, f64)>,
    /// The link stayed full through that recovery, so the window may be above `level` already.
    pub stayed_full: bool,
}

impl Curve {
    /// The window `t` seconds after the queue formed.
    pub fn at(self, start: &Start, t: f64) -> f64 {
        match self {
            Curve::Reno => start.additive(RENO_BETA, 1.0, t),
            Curve::DelayedReno => start.additive(RENO_BETA, 0.5, t),
            Curve::Cubic => start.cubic(1.0, t),
            Curve::ConvergingCubic => start.cubic(CONVERGING, t),
            Curve::SlowStart => start.level + start.rate * t,
            Curve::HyStart { window } => {
                let probing = window - start.rate * (start.span_s - t) / SEGMENTS_PER_PROBE;
                probing.min(Curve::SlowStart.at(start, t))
            }
        }
    }
}

impl Start {
    /// The RTT is the window over the rate, so `alpha` segments a round raise its square evenly.
    fn additive(&self, beta: f64, alpha: f64, t: f64) -> f64 {
        let reduced = self.reduction.filter(|_| self.stayed_full).map(|(peak, _)| beta * peak);
        let first = self.level.max(reduced.unwrap_or(0.0));
        (first.powi(2) + 2.0 * alpha * self.rate * t).sqrt()
    }

    fn cubic(&self, target: f64, t: f64) -> f64 {
        let peak = self.reduction.map_or(self.level, |(peak, _)| peak);
        let k = (peak * (target - CUBIC_BETA) / CUBIC_C).cbrt();
        let since = t + self.reduction.map_or(k, |(_, age_s)| age_s);
        let concave = CUBIC_C * (since - k).powi(3) + target * peak;
        concave.max(self.additive(CUBIC_BETA, CUBIC_ALPHA, t))
    }
}
