//! Exact decimal numbers, which are compared by their digits and never converted to floats.

use std::cmp::Ordering;

/// The most digits that [`Decimal::to_integer_string`] writes. It is longer than any identifier, and short
/// enough that a number such as `1e300` cannot inflate a request.
const MAX_INTEGER_DIGITS: i64 = 80;

/// A decimal number of arbitrary precision that borrows its digits from the source text.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    is_negative: bool,
    /// The source text from the first nonzero digit to the last. It may contain the decimal point,
    /// and is empty for zero.
    significand: &'a str,
    /// The value is `0.<significant digits>` times ten to this power.
    exponent: i64,
}

impl<'a> Decimal<'a> {
    /// Parses a JSON number, also allowing a leading `+` and leading zeros. Returns `None` for any
    /// other text, or if the exponent does not fit in an `i32`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let length =
            unsigned.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let (mantissa, suffix) = unsigned.split_at_checked(length)?;
        let explicit_exponent = if suffix.is_empty() {
            0
        } else {
            suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?
        };
        let point_index = mantissa.bytes().position(|byte| byte == b'.').unwrap_or(length);
        let point_count = mantissa.bytes().filter(|byte| *byte == b'.').count();
        if point_count > 1 || length == point_count {
            return None;
        }
        let is_padding = |byte: &u8| matches!(byte, b'0' | b'.');
        let start = mantissa.bytes().take_while(is_padding).count();
        let end = length - mantissa.bytes().rev().take_while(is_padding).count();
        let exponent = point_index as i64 - start as i64
            + i64::from(start > point_index)
            + i64::from(explicit_exponent);
        Some(Decimal {
            is_negative: text.starts_with('-'),
            significand: mantissa.get(start..end).unwrap_or_default(),
            exponent,
        })
    }

    /// Returns true if the number has no fractional part, as for `2`, `2.0` and `2e3`.
    pub fn is_integer(&self) -> bool {
        self.significand.is_empty() || self.significant_digits().count() as i64 <= self.exponent
    }

    /// Formats the number without a fraction or an exponent. Returns `None` if it is not an integer
    /// or has more than 80 digits.
    pub fn to_integer_string(&self) -> Option<String> {
        if self.significand.is_empty() {
            return Some("0".into());
        }
        if !self.is_integer() || self.exponent > MAX_INTEGER_DIGITS {
            return None;
        }
        let digit_count = usize::try_from(self.exponent).ok()?;
        let mut text = String::with_capacity(digit_count + 1);
        if self.is_negative {
            text.push('-');
        }
        let digits = self.significant_digits().map(char::from).chain(std::iter::repeat('0'));
        text.extend(digits.take(digit_count));
        Some(text)
    }

    /// Compares two numbers by value, so that `1`, `1.0` and `10e-1` are equal.
    pub fn compare(&self, other: &Decimal) -> Ordering {
        let compare_magnitudes = || {
            self.exponent
                .cmp(&other.exponent)
                .then_with(|| self.significant_digits().cmp(other.significant_digits()))
        };
        self.signum().cmp(&other.signum()).then_with(|| match self.signum() {
            0 => Ordering::Equal,
            1 => compare_magnitudes(),
            _ => compare_magnitudes().reverse(),
        })
    }

    fn significant_digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.significand.bytes().filter(|byte| *byte != b'.')
    }

    fn signum(&self) -> i8 {
        if self.significand.is_empty() {
            0
        } else if self.is_negative {
            -1
        } else {
            1
        }
    }
}
