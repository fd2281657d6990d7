//! The pseudo-interfaces of the BSDs, pfSense and macOS: loopback, pflog and enc.

use super::place::Place;
use super::view::View;
use super::{Layer, Next, Skip};

/// `AF_INET`, or `AF_INET6` as Linux, Windows, OpenBSD, FreeBSD or macOS numbers it.
fn by_family(family: u8) -> Next {
    match family {
        2 | 10 | 23 | 24 | 28 | 30 => Ok(Layer::Ip),
        _ => Err(Skip::NotTcp),
    }
}

/// NULL and LOOP: an address family, in either byte order.
#[inline(always)]
pub fn loopback(view: &mut View) -> Next {
    match view.take()? {
        &[family, 0, 0, 0] | &[0, 0, 0, family] => by_family(family),
        _ => Err(Skip::NotTcp),
    }
}

/// IPsec's packets in the clear (`enchdr` in `net/if_enc.h`): a family, the SPI and flags.
pub fn enc(view: &mut View, place: &mut Place) -> Next {
    let layer = loopback(view)?;
    place.add(&view.take::<8>()?[..4]);
    Ok(layer)
}

/// The firewall's log (`pfloghdr` in `net/if_pflog.h`). Its length leaves out the padding: it is
/// 61 on macOS and older FreeBSD, 69 on newer FreeBSD, and 100 on OpenBSD.
pub fn pflog(view: &mut View, place: &mut Place) -> Next {
    // The direction follows the rule's numbers, or in later versions four user and process ids.
    let (length, direction_at) = match view.peek::<1>()?[0] {
        length @ 61.. => (length, 60),
        length @ 45.. => (length, 44),
        _ => return Err(Skip::Malformed),
    };
    let header = view.take_slice(usize::from(length).next_multiple_of(4))?;
    let (interface, rule) = (&header[4..20], &header[36..44]);
    place.add_name(interface);
    place.add(rule);
    place.add(&[header[direction_at]]);
    by_family(header[1])
}
