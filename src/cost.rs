//! Amounts of money, in the app's own currency.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::json::{self, Json};

/// Enough for every digit of a JavaScript number from 1e-7 up, so a price comes back as it was given.
const DECIMALS: i32 = 24;

/// A decimal, which adds exactly. Reading and writing floats would add much more to the binary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "number"))]
pub struct Cost(u128);

impl Cost {
    /// `None` for anything but a number from 0 to about 3e14.
    pub fn from_json(value: &Value) -> Option<Self> {
        value.is_number().then(|| Self::parse(&json::stringify(value)))?
    }

    /// `None` if either is unknown, since a sum must never be too low.
    pub fn sum(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first?.0.checked_add(second?.0).map(Self)
    }

    #[inline(never)]
    fn parse(number: &str) -> Option<Self> {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let whole_digits = mantissa.bytes().take_while(|byte| *byte != b'.').count();
        let exponent = i32::from(exponent.parse::<i16>().ok()?);
        let mut digits = mantissa.bytes().filter(|byte| *byte != b'.');
        let mut units: u128 = 0;
        for _ in 0..whole_digits as i32 + exponent + DECIMALS {
            let digit = char::from(digits.next().unwrap_or(b'0')).to_digit(10)?;
            units = units.checked_mul(10)?.checked_add(digit.into())?;
        }
        Some(Self(units))
    }

    /// Formatting or dividing a `u128` would add a kilobyte to every download.
    fn digits(self) -> String {
        let mut rest = self.0;
        let mut digits = String::new();
        for place in (0..=const { u128::MAX.ilog10() }).rev() {
            let unit = 10_u128.pow(place);
            let mut digit = b'0';
            while rest >= unit {
                rest -= unit;
                digit += 1;
            }
            if digit != b'0' || !digits.is_empty() || place == 0 {
                digits.push(char::from(digit));
            }
        }
        digits
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = format!("{}e-{DECIMALS}", self.digits());
        Json::parse(&number).unwrap_or_default().serialize(serializer)
    }
}

/// A limit that is too large to hold is as good as none.
impl<'de> Deserialize<'de> for Cost {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::parse(Json::deserialize(deserializer)?.text()).unwrap_or(Self(u128::MAX)))
    }
}
