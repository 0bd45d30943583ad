//! The notation of resource quantities, such as `500m` and `1.5Gi`.

/// Kubernetes keeps nothing finer than a billionth.
pub(crate) const NANO: i128 = 1_000_000_000;
pub(crate) const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
pub(crate) const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// A quantity as it was written.
pub(crate) struct Written {
    /// The amount in billionths, rounded away from zero. It stops at the largest that fits.
    pub(crate) nanos: i128,
    /// The decimal places that its digits and its suffix make: 1 in `1.5`, 3 in `5m` and -2 in `1.5k`.
    pub(crate) places: i32,
    pub(crate) notation: Notation,
    /// Kubernetes reads a suffix alone as zero.
    pub(crate) has_digits: bool,
}

impl Written {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.bytes().position(|byte| !byte.is_ascii_digit() && byte != b'.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return None;
        }
        let (notation, tens, twos) = if let Some(step) = DECIMAL.iter().position(|known| *known == suffix) {
            (Notation::Decimal, step as i32 * 3 - 9, 0)
        } else if let Some(step) = BINARY.iter().position(|known| *known == suffix) {
            (Notation::Binary, 0, step * 10)
        } else {
            (Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0)
        };
        let mut digits = whole.bytes().chain(fraction.bytes());
        let mantissa = digits.try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let mantissa = mantissa.checked_mul(1 << twos)?;
        let places = i32::try_from(fraction.len()).ok()?.checked_sub(tens)?;
        let size = match 10_i128.checked_pow(places.abs_diff(9)) {
            power if places <= 9 => mantissa.saturating_mul(power.unwrap_or(i128::MAX)),
            Some(power) => mantissa / power + (mantissa % power).signum(),
            None => mantissa.signum(),
        };
        let nanos = if text.starts_with('-') { -size } else { size };
        Some(Self { nanos, places, notation, has_digits: whole.len() + fraction.len() > 0 })
    }
}
