//! Tunnel headers. Those over UDP are known by their registered ports.

use super::view::{View, be16};
use super::{Layer, Next, Skip, cisco, link, tzsp};

pub fn udp(view: &mut View) -> Next {
    // UDP that cannot be read on is just UDP, not a damaged TCP packet.
    let header = view.take::<8>().or(Err(Skip::NotTcp))?;
    let tunnel = |port| -> Option<fn(&mut View) -> Next> {
        match port {
            1701 => Some(l2tp),
            2152 => Some(gtp),
            4754 => Some(gre),
            // 8472 is Linux's default.
            4789 | 4790 | 8472 => Some(vxlan),
            5247 => Some(|_| Ok(Layer::Capwap)),
            6081 => Some(geneve),
            6635 => Some(|_| Ok(Layer::Mpls)),
            37008 => Some(tzsp::header),
            _ => None,
        }
    };
    tunnel(be16(header, 2)).or_else(|| tunnel(be16(header, 0))).ok_or(Skip::NotTcp)?(view)
}

/// RFC 2784 and RFC 2890, and PPTP's version 1 (RFC 2637 section 4.1).
pub fn gre(view: &mut View) -> Next {
    let header = view.take::<4>()?;
    let (flags, kind) = (be16(header, 0), be16(header, 2));
    let has_sequence = flags & 0x1000 != 0;
    // Checksum, key, sequence number and acknowledgement: four bytes each.
    view.skip((flags & 0xb080).count_ones() as usize * 4)?;
    match kind {
        // ERSPAN type I has no header of its own.
        0x88be if !has_sequence => Ok(Layer::Ethernet),
        cisco::METADATA => cisco::metadata_in_gre(view),
        // A keep-alive, or PPTP's bare acknowledgement.
        _ if view.len == 0 => Err(Skip::NotTcp),
        _ => Ok(Layer::EtherType(kind)),
    }
}

/// Types II and III (draft-foschiano-erspan).
pub fn erspan(view: &mut View) -> Next {
    match view.peek::<1>()?[0] >> 4 {
        1 => view.skip(8).and(Ok(Layer::Ethernet)),
        2 => {
            let header = view.take::<12>()?;
            view.skip(usize::from(header[11] & 1) * 8)?;
            Ok(if header[10] >> 2 & 0x1f == 2 { Layer::Ip } else { Layer::Ethernet })
        }
        _ => Err(Skip::NotTcp),
    }
}

/// RFC 7348 section 5, and the generic protocol extension, which names its payload.
fn vxlan(view: &mut View) -> Next {
    let header = view.take::<8>()?;
    match (header[0] & 0x0c, header[3]) {
        (0x08, _) | (0x0c, 3) => Ok(Layer::Ethernet),
        (0x0c, 1 | 2) => Ok(Layer::Ip),
        _ => Err(Skip::NotTcp),
    }
}

/// RFC 8926 section 3.4.
fn geneve(view: &mut View) -> Next {
    let header = view.take::<8>()?;
    if header[0] >> 6 != 0 {
        return Err(Skip::NotTcp);
    }
    view.skip(usize::from(header[0]) * 4).and(Ok(Layer::EtherType(be16(header, 2))))
}

/// GTP-U (3GPP TS 29.281 section 5).
fn gtp(view: &mut View) -> Next {
    let &[flags @ 0x30..=0x3f, 0xff, ..] = view.take::<8>()? else { return Err(Skip::NotTcp) };
    if flags & 7 != 0 {
        let mut extended = view.take::<4>()?[3] != 0 && flags & 4 != 0;
        while extended {
            let length = usize::from(view.peek::<1>()?[0]) * 4;
            view.skip(length.checked_sub(1).ok_or(Skip::Malformed)?)?;
            extended = view.take::<1>()?[0] != 0;
        }
    }
    Ok(Layer::Ip)
}

/// Data messages of version 2 (RFC 2661 section 3.1) and 3 (RFC 3931 section 4.1.2).
fn l2tp(view: &mut View) -> Next {
    let &[flags, version] = view.take()?;
    let field = |bit: u8, bytes: usize| if flags & bit != 0 { bytes } else { 0 };
    match (flags & 0x80, version & 0x0f) {
        (0, 2) => {
            view.skip(field(0x40, 2) + 4 + field(0x08, 4))?;
            if flags & 0x02 != 0 {
                let padding = be16(view.take::<2>()?, 0);
                view.skip(padding.into())?;
            }
            Ok(Layer::Ppp)
        }
        (0, 3) => view.skip(2).and_then(|()| l2tp3_session(view)),
        _ => Err(Skip::NotTcp),
    }
}

/// The sizes of the cookie and the sublayer are agreed out of band, so each is tried.
pub fn l2tp3_session(view: &mut View) -> Next {
    if view.take()? == &[0; 4] {
        return Err(Skip::NotTcp);
    }
    for gap in [0, 4, 8, 12] {
        let layer = match view.bytes.get(gap..) {
            Some([0xff, 0x03, 0x00, 0x21 | 0x57, ..]) => Layer::Ppp,
            Some(rest) if link::is_ethernet(rest) => Layer::Ethernet,
            _ => continue,
        };
        return view.skip(gap).and(Ok(layer));
    }
    Err(Skip::NotTcp)
}
