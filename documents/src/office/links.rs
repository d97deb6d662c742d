//! The addresses of links, which are written in brackets after their text.

/// What to write after `text`, which ends with the words of a link. Nothing, if the link leads to
/// a place in the file itself, or if its words are its address.
pub fn note_after(text: &str, address: &str) -> String {
    let written = address.trim_start_matches("mailto:").trim_end_matches('/');
    let is_shown = text.trim_end().trim_end_matches('/').ends_with(written);
    if is_shown || address.starts_with('#') { String::new() } else { format!(" ({address})") }
}

/// The address in a field of Word's, such as `HYPERLINK "https://example.com" \l "top"`.
pub fn in_field(instruction: &str) -> Option<String> {
    let arguments = instruction.trim_start().strip_prefix("HYPERLINK")?;
    let mut words = arguments.split('"').enumerate().flat_map(|(at, piece)| {
        let is_quoted = at % 2 == 1;
        piece.split(move |letter: char| !is_quoted && letter.is_whitespace())
    });
    let mut address = "";
    let mut anchor = "";
    let mut next = || words.find(|word| !word.is_empty());
    while let Some(word) = next() {
        match word {
            "\\l" => anchor = next().unwrap_or_default(),
            // A tip, a window's name and the field's format.
            "\\o" | "\\t" | "\\*" => drop(next()),
            "\\h" | "\\m" | "\\n" => {}
            _ => address = word,
        }
    }
    Some(with_anchor(address, anchor))
}

/// The address in a formula such as `HYPERLINK("https://example.com","Shop")`, if it is spelt out.
pub fn in_formula(formula: &str) -> Option<&str> {
    let (address, rest) = formula.split_once("HYPERLINK(\"")?.1.split_once('"')?;
    rest.starts_with([',', ';', ')']).then_some(address)
}

/// Office keeps what follows `#` apart from the rest.
pub fn with_anchor(address: &str, anchor: &str) -> String {
    if anchor.is_empty() { address.to_owned() } else { format!("{address}#{anchor}") }
}
