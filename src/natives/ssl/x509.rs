//! Reading the fields of a certificate, of any version. Nothing here judges it.

use std::net::IpAddr;

use pkcs8::ObjectIdentifier;
use pkcs8::der::{AnyRef, Decode, Encode, Reader, SliceReader, Tag, Tagged};

const ALT_NAMES: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.17");

/// The parts of a name, as Haxe programs ask for them.
const ATTRIBUTES: [(&str, &str); 20] = [
    ("CN", "2.5.4.3"),
    ("SN", "2.5.4.4"),
    ("serialNumber", "2.5.4.5"),
    ("C", "2.5.4.6"),
    ("L", "2.5.4.7"),
    ("ST", "2.5.4.8"),
    ("O", "2.5.4.10"),
    ("OU", "2.5.4.11"),
    ("title", "2.5.4.12"),
    ("postalAddress", "2.5.4.16"),
    ("postalCode", "2.5.4.17"),
    ("GN", "2.5.4.42"),
    ("initials", "2.5.4.43"),
    ("generationQualifier", "2.5.4.44"),
    ("uniqueIdentifier", "2.5.4.45"),
    ("dnQualifier", "2.5.4.46"),
    ("pseudonym", "2.5.4.65"),
    ("emailAddress", "1.2.840.113549.1.9.1"),
    ("uid", "0.9.2342.19200300.100.1.1"),
    ("DC", "0.9.2342.19200300.100.1.25"),
];

/// Year, month, day, hour, minute and second, in UTC.
pub(super) type Time = [i32; 6];

pub(super) enum AltName {
    Dns(String),
    Ip(IpAddr),
    /// An email address or a URI.
    Other(String),
}

pub(super) struct Name(Vec<(ObjectIdentifier, String)>);

impl Name {
    fn parse(name: AnyRef) -> Option<Self> {
        let mut attributes = Vec::new();
        for set in items(name)? {
            for attribute in items(set)? {
                let [kind, value] = items(attribute)?[..] else { return None };
                attributes.push((kind.decode_as().ok()?, text(value)));
            }
        }
        Some(Self(attributes))
    }

    /// The first attribute of a kind such as `CN`.
    pub(super) fn get(&self, kind: &str) -> Option<&str> {
        let wanted = ObjectIdentifier::new(ATTRIBUTES.iter().find(|entry| entry.0 == kind)?.1).ok()?;
        self.0.iter().find(|attribute| attribute.0 == wanted).map(|attribute| &*attribute.1)
    }
}

pub(super) struct Fields {
    pub(super) issuer: Name,
    pub(super) subject: Name,
    pub(super) not_before: Time,
    pub(super) not_after: Time,
    /// A `SubjectPublicKeyInfo`.
    pub(super) public_key: Vec<u8>,
    pub(super) alt_names: Vec<AltName>,
}

impl Fields {
    /// `None` if this is not a certificate.
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let [body, _algorithm, _signature] = items(AnyRef::from_der(der).ok()?)?[..] else { return None };
        let body = items(body)?;
        let version_len = usize::from(body.first()?.tag().is_context_specific());
        let [_serial, _algorithm, issuer, validity, subject, public_key, ref optional @ ..] = body[version_len..]
        else {
            return None;
        };
        let [not_before, not_after] = items(validity)?[..] else { return None };
        let extensions = optional.iter().find(|field| field.tag().number().value() == 3);
        Some(Self {
            issuer: Name::parse(issuer)?,
            subject: Name::parse(subject)?,
            not_before: time(not_before)?,
            not_after: time(not_after)?,
            public_key: public_key.to_der().ok()?,
            alt_names: extensions.map_or(Some(Vec::new()), |&extensions| alt_names(extensions))?,
        })
    }
}

/// The values inside a sequence, a set or an explicit tag.
pub(super) fn items(outer: AnyRef<'_>) -> Option<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(outer.value()).ok()?;
    let mut items = Vec::new();
    while !reader.is_finished() {
        items.push(reader.decode().ok()?);
    }
    Some(items)
}

fn text(value: AnyRef) -> String {
    let bytes = value.value();
    match value.tag() {
        Tag::BmpString => String::from_utf16_lossy(
            &bytes.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit)).collect::<Vec<_>>(),
        ),
        Tag::TeletexString => bytes.iter().map(|&byte| char::from(byte)).collect(),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
    // A NUL would cut the name short in Haxe, and so pass it off as another.
    .replace(char::is_control, "?")
}

fn time(value: AnyRef) -> Option<Time> {
    let digits = str::from_utf8(value.value()).ok()?;
    let year_len = if value.tag() == Tag::UtcTime { 2 } else { 4 };
    let year = match digits.get(..year_len)?.parse().ok()? {
        year @ 0..50 => 2000 + year,
        year @ 50..100 => 1900 + year,
        year => year,
    };
    let part = |index: usize| digits.get(year_len + 2 * index..)?.get(..2)?.parse().ok();
    Some([year, part(0)?, part(1)?, part(2)?, part(3)?, part(4).unwrap_or(0)])
}

fn alt_names(extensions: AnyRef) -> Option<Vec<AltName>> {
    let mut names = Vec::new();
    for extension in items(*items(extensions)?.first()?)? {
        let [kind, .., value] = items(extension)?[..] else { return None };
        if kind.value() == ALT_NAMES.as_bytes() {
            names.extend(items(AnyRef::from_der(value.value()).ok()?)?.into_iter().filter_map(alt_name));
        }
    }
    Some(names)
}

/// The numbers are those of `GeneralName` in RFC 5280.
fn alt_name(name: AnyRef) -> Option<AltName> {
    let bytes = name.value();
    match name.tag().number().value() {
        2 => Some(AltName::Dns(text(name))),
        1 | 6 => Some(AltName::Other(text(name))),
        7 => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
            .map(AltName::Ip),
        _ => None,
    }
}
