//! Classifies and case-folds characters. It uses a few code point ranges, because the full Unicode
//! tables would enlarge the wasm modules.

/// The unaccented lowercase letter for each code point from U+00C0 to U+017F.
const LATIN_BASE_LETTERS: &[u8; 192] =
    b"aaaaaaaceeeeiiiidnooooo ouuuuytsaaaaaaaceeeeiiiidnooooo ouuuuyty\
    aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiiiiijjkkklllllll\
    lllnnnnnnnnnoooooooorrrrrrssssssssttttttuuuuuuuuuuuuwwyyyzzzzzzs";

/// The role of a character in tokenization.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CharClass {
    Upper,
    /// A lowercase letter, or a letter of a script without case.
    Lower,
    Digit,
    /// A character of a script without spaces between words. An ideograph is also a word by itself.
    Unspaced {
        is_ideograph: bool,
    },
    /// `_` or `-`, which separate the parts of an identifier.
    Connector,
    /// A combining accent, an optional vowel sign or an invisible character. It is ignored.
    Mark,
    /// Whitespace, punctuation, or any other character that ends a word.
    Separator,
}

pub fn classify_char(c: char) -> CharClass {
    match c {
        'a'..='z' => CharClass::Lower,
        'A'..='Z' => CharClass::Upper,
        '0'..='9' => CharClass::Digit,
        '_' | '-' => CharClass::Connector,
        '\0'..='\x7f' | '\u{964}' | '\u{965}' | '\u{30fb}' => CharClass::Separator,
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{5b0}'..='\u{5bd}' | '\u{64b}'..='\u{652}' => {
            CharClass::Mark
        }
        '\u{200c}' | '\u{200d}' => CharClass::Mark,
        // Indic scripts, whose words contain signs that are not alphabetic.
        '\u{900}'..='\u{dff}' => CharClass::Lower,
        // Thai and Lao, Myanmar, Khmer, kana, and Hangul, which attaches particles to words.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}'
        | '\u{ac00}'..='\u{d7af}' => CharClass::Unspaced { is_ideograph: false },
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            CharClass::Unspaced { is_ideograph: true }
        }
        _ if c.is_uppercase() => CharClass::Upper,
        _ if c.is_alphabetic() => CharClass::Lower,
        _ if c.is_numeric() => CharClass::Digit,
        _ => CharClass::Separator,
    }
}

/// Appends `c` to `output` in lowercase, without its accent, and with full-width forms narrowed.
pub fn push_folded(c: char, output: &mut String) {
    let code_point = c as usize;
    match c {
        '\0'..='\x7f' => output.push(c.to_ascii_lowercase()),
        'ß' => output.push_str("ss"),
        'Æ' | 'æ' => output.push_str("ae"),
        'Œ' | 'œ' => output.push_str("oe"),
        'ς' => output.push('σ'),
        '\u{c0}'..='\u{17f}' => {
            output.extend(LATIN_BASE_LETTERS.get(code_point - 0xc0).copied().map(char::from))
        }
        '\u{ff10}'..='\u{ff5a}' => push_folded(char::from((code_point - 0xfee0) as u8), output),
        _ => output.extend(c.to_lowercase()),
    }
}
