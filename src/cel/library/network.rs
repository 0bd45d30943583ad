//! IP addresses and CIDR ranges.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use crate::cel::{Error, Function, Opaque, Result, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::global("isIP", 1..=1, |it| Ok(parse_address(it[0].as_str()?).is_ok().into())),
    Function::global("ip", 1..=1, |it| parse_address(it[0].as_str()?).map(Value::opaque)),
    Function::global("ip.isCanonical", 1..=1, |it| {
        Ok((parse_address(it[0].as_str()?)?.to_string() == it[0].as_str()?).into())
    }),
    Function::global("string", 1..=1, |it| Ok(it[0].downcast::<IpAddr>()?.to_string().into())),
    Function::method("family", 1..=1, |it| Ok(Value::Int(if it[0].downcast::<IpAddr>()?.is_ipv4() { 4 } else { 6 }))),
    Function::method("isUnspecified", 1..=1, |it| Ok(it[0].downcast::<IpAddr>()?.is_unspecified().into())),
    Function::method("isLoopback", 1..=1, |it| Ok(it[0].downcast::<IpAddr>()?.is_loopback().into())),
    Function::method("isLinkLocalUnicast", 1..=1, |it| Ok(is_link_local(it[0].downcast()?).into())),
    Function::method("isLinkLocalMulticast", 1..=1, |it| {
        Ok(Value::Bool(match it[0].downcast()? {
            IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
            IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
        }))
    }),
    Function::method("isGlobalUnicast", 1..=1, |it| {
        let address: &IpAddr = it[0].downcast()?;
        let special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
        Ok((!special && !is_link_local(address) && *address != Ipv4Addr::BROADCAST).into())
    }),
    Function::global("isCIDR", 1..=1, |it| Ok(parse_range(it[0].as_str()?).is_ok().into())),
    Function::global("cidr", 1..=1, |it| parse_range(it[0].as_str()?).map(Value::opaque)),
    Function::global("string", 1..=1, |it| Ok(it[0].downcast::<IpNet>()?.to_string().into())),
    Function::method("ip", 1..=1, |it| Ok(Value::opaque(it[0].downcast::<IpNet>()?.addr()))),
    Function::method("masked", 1..=1, |it| Ok(Value::opaque(it[0].downcast::<IpNet>()?.trunc()))),
    Function::method("prefixLength", 1..=1, |it| Ok(Value::Int(it[0].downcast::<IpNet>()?.prefix_len().into()))),
    Function::method("containsIP", 2..=2, |it| {
        let address = it[1].downcast().copied().or_else(|_| parse_address(it[1].as_str()?))?;
        Ok(it[0].downcast::<IpNet>()?.contains(&address).into())
    }),
    Function::method("containsCIDR", 2..=2, |it| {
        let range = it[1].downcast().copied().or_else(|_| parse_range(it[1].as_str()?))?;
        Ok(it[0].downcast::<IpNet>()?.contains(&range).into())
    }),
];

impl Opaque for IpAddr {
    fn type_name(&self) -> &'static str {
        "net.IP"
    }

    fn equals(&self, other: &Value<'_>) -> bool {
        other.downcast() == Ok(self)
    }
}

impl Opaque for IpNet {
    fn type_name(&self) -> &'static str {
        "net.CIDR"
    }

    fn equals(&self, other: &Value<'_>) -> bool {
        other.downcast() == Ok(self)
    }
}

/// Kubernetes refuses IPv4-mapped IPv6 addresses.
fn parse_address(text: &str) -> Result<IpAddr> {
    let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or_else(|| Error::Failed(format!("'{text}' is not an IP address")))
}

fn parse_range(text: &str) -> Result<IpNet> {
    let range = text.split_once('/').and_then(|(address, prefix)| {
        let length = prefix.parse().ok().filter(|length: &u8| length.to_string() == prefix)?;
        IpNet::new(parse_address(address).ok()?, length).ok()
    });
    range.ok_or_else(|| Error::Failed(format!("'{text}' is not a CIDR range")))
}

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}
