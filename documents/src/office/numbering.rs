//! The labels of a list's items. A file holds only the rules, and people refer to "clause 4.2".

use super::writer::MAX_LIST_LEVEL;

const MAX_PATTERN_BYTES: usize = 128;
const ROMAN: &[(u32, &str)] = &[
    (1000, "m"),
    (900, "cm"),
    (500, "d"),
    (400, "cd"),
    (100, "c"),
    (90, "xc"),
    (50, "l"),
    (40, "xl"),
    (10, "x"),
    (9, "ix"),
    (5, "v"),
    (4, "iv"),
    (1, "i"),
];

#[derive(Default)]
pub struct List {
    levels: Vec<Level>,
}

/// The default is a bullet.
#[derive(Default)]
pub struct Level {
    /// As Word or OpenDocument names it, such as `lowerRoman` or `i`.
    pub format: String,
    /// As Word writes it: in `%1.%2`, `%1` is the number of the first level.
    pub pattern: String,
    pub start: Option<u32>,
    /// The number of its last item.
    last: Option<u32>,
}

impl List {
    /// `level` counts from 0.
    pub fn level(&mut self, level: usize) -> &mut Level {
        let level = level.min(MAX_LIST_LEVEL);
        if self.levels.len() <= level {
            self.levels.resize_with(level + 1, Level::default);
        }
        &mut self.levels[level]
    }

    /// Makes the next item of this level its first, or the one with that `number`.
    pub fn restart(&mut self, level: usize, number: Option<u32>) {
        self.level(level).last = number.and_then(|number| number.checked_sub(1));
    }

    /// Counts an item, and gives its label.
    pub fn next(&mut self, level: usize) -> String {
        let level = level.min(MAX_LIST_LEVEL);
        let own = self.level(level);
        own.last = Some(own.last.map_or(own.start.unwrap_or(1), |last| last.saturating_add(1)));
        let is_bullet = matches!(own.format.as_str(), "bullet" | "");
        let has_pattern = !is_bullet && own.pattern.len() <= MAX_PATTERN_BYTES;
        let mut label = if has_pattern { own.pattern.clone() } else { "-".to_owned() };
        for (at, other) in self.levels.iter_mut().enumerate() {
            if at > level {
                other.last = None;
            }
            label = label.replace(&format!("%{}", at + 1), &other.numeral());
        }
        label
    }
}

impl Level {
    fn numeral(&self) -> String {
        let number = self.last.or(self.start).unwrap_or(1);
        match self.format.as_str() {
            "none" => String::new(),
            _ if !(1..4_000).contains(&number) => number.to_string(),
            "lowerLetter" | "a" => letters(number),
            "upperLetter" | "A" => letters(number).to_ascii_uppercase(),
            "lowerRoman" | "i" => roman(number),
            "upperRoman" | "I" => roman(number).to_ascii_uppercase(),
            _ => number.to_string(),
        }
    }
}

/// After z come aa and bb.
fn letters(number: u32) -> String {
    let letter = char::from(b'a' + ((number - 1) % 26) as u8);
    letter.to_string().repeat(number.div_ceil(26) as usize)
}

fn roman(mut number: u32) -> String {
    let mut numeral = String::new();
    for (value, letters) in ROMAN {
        numeral.push_str(&letters.repeat((number / value) as usize));
        number %= value;
    }
    numeral
}
