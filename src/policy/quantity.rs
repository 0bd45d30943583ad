//! Kubernetes quantities such as `512Mi`, with the arithmetic that policies do on them.

use std::fmt;

use crate::cel::go::quantity::{BINARY, DECIMAL, NANO, Notation, Written};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    /// The amount in billionths, the finest that Kubernetes keeps.
    pub nanos: i128,
    /// How many decimal places it was written with; a division keeps no more.
    places: i32,
    notation: Notation,
}

impl Quantity {
    /// `None` for other text, and for amounts beyond 10^29.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let Written { nanos, places, notation, has_digits } = Written::parse(text)?;
        (has_digits && nanos.abs() < i128::MAX).then_some(Self { nanos, places: places.clamp(-1000, 9), notation })
    }

    pub(crate) fn as_f64(self) -> f64 {
        self.nanos as f64 / NANO as f64
    }

    pub(crate) fn plus(self, other: Self, sign: i128) -> Option<Self> {
        let notation = if self.nanos == 0 { other.notation } else { self.notation };
        let nanos = self.nanos.checked_add(other.nanos * sign)?;
        Some(Self { nanos, places: self.places.max(other.places), notation })
    }

    pub(crate) fn times(self, factor: Self) -> Option<Self> {
        let nanos = self.nanos.checked_mul(factor.nanos)? / NANO;
        Some(Self { nanos, places: (self.places + factor.places).min(9), ..self })
    }

    /// Rounds toward zero, to the finer of the two precisions.
    pub(crate) fn over(self, divisor: Self) -> Option<Self> {
        let places = self.places.max(divisor.places);
        let unit = 10i128.checked_pow((9 - places).unsigned_abs())?;
        let nanos = self.nanos.checked_mul(NANO)?.checked_div(divisor.nanos)? / unit * unit;
        Some(Self { nanos, places, ..self })
    }

    /// `None` unless both are whole numbers.
    pub(crate) fn remainder(self, divisor: Self) -> Option<Self> {
        let whole = self.nanos % NANO == 0 && divisor.nanos % NANO == 0;
        Some(Self { nanos: self.nanos.checked_rem(divisor.nanos).filter(|_| whole)?, ..self })
    }
}

/// The canonical form: the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut amount: i128, base: i128, suffixes: usize| {
            let mut step = 0;
            while amount % base == 0 && step + 1 < suffixes {
                (amount, step) = (amount / base, step + 1);
            }
            (amount, step)
        };
        if self.nanos == 0 {
            return formatter.write_str("0");
        }
        if self.notation == Notation::Binary && self.nanos % NANO == 0 && self.nanos.abs() >= 1024 * NANO {
            let (amount, step) = reduce(self.nanos / NANO, 1024, BINARY.len());
            return write!(formatter, "{amount}{}", BINARY[step]);
        }
        match reduce(self.nanos, 1000, DECIMAL.len()) {
            (amount, step) if self.notation == Notation::Exponent && step != 3 => {
                write!(formatter, "{amount}e{}", step as i32 * 3 - 9)
            }
            (amount, step) => write!(formatter, "{amount}{}", DECIMAL[step]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::policy::seeded())]

        #[test]
        fn a_printed_quantity_reads_back_as_the_same_amount(text in r"-?[0-9]{1,6}(\.[0-9]{1,4})?([numkMGT]|[KMG]i|e-?[0-9])?") {
            let quantity = Quantity::parse(&text).unwrap();
            prop_assert_eq!(Quantity::parse(&quantity.to_string()).unwrap().nanos, quantity.nanos);
        }
    }
}
