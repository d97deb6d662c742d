//! Sets of reasoning efforts.

/// From the least to the greatest.
const NAMES: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const MEDIUM: usize = 3;

/// A bit for each effort.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "typescript", derive(serde::Serialize))]
pub struct Efforts(pub u8);

impl Efforts {
    pub const NONE: u8 = 1;
    pub const MINIMAL: u8 = 1 << 1;
    pub const LOW: u8 = 1 << 2;
    pub const MEDIUM: u8 = 1 << 3;
    pub const HIGH: u8 = 1 << 4;
    pub const XHIGH: u8 = 1 << 5;
    pub const MAX: u8 = 1 << 6;
    pub const ALL: u8 = (1 << 7) - 1;

    /// Those whose name passes the test.
    pub fn matching(test: &dyn Fn(&str) -> bool) -> Self {
        Self(NAMES.iter().rev().fold(0, |bits, name| bits << 1 | u8::from(test(name))))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, bits: u8) -> bool {
        self.0 & bits != 0
    }

    /// The nearest effort in the set. Of two that are as near, the one towards `medium`.
    ///
    /// `None` if the model is best left to its default: the set is empty, or can only turn
    /// thinking off. A name that we do not know is returned as it is.
    pub fn nearest(self, wanted: &str) -> Option<&str> {
        if self.is_empty() || (self.0 == Self::NONE && wanted != "none") {
            return None;
        }
        let Some(place) = NAMES.iter().position(|name| *name == wanted) else {
            return Some(wanted);
        };
        let distance = |at: &usize| (at.abs_diff(place), at.abs_diff(MEDIUM));
        let nearest = (0..NAMES.len()).rev().filter(|at| self.has(1 << at)).min_by_key(distance);
        NAMES.get(nearest?).copied()
    }
}
