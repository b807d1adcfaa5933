//! Tokenizes text in any script into the terms that are indexed and matched.

mod characters;

use characters::{CharClass, classify_char, push_folded};
use frostem::{Algorithm, Stemmer};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Longer words are keys or encoded data, and are not indexed.
const MAX_WORD_BYTES: usize = 128;
/// There is a stemmer only for English. A non-ASCII word is truncated to this length instead.
const NON_ASCII_STEM_CHARS: usize = 5;

/// English stop words and the fragments of contractions, sorted for binary search.
const STOP_WORDS: &str = "a about am an and any are as at be been being but by can could d \
    did do does for from had has have he her here him his how i if in into is it its just ll m me \
    my of on or our please re s shall she should so some such t than that the their them then \
    there these they this those to us ve very was we were what when where which who whom why will \
    with would you your";

/// Whether an identifier such as `getUser` also yields its parts joined into one word, so that it
/// matches `get_user` and `getuser`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compounds {
    Include,
    Exclude,
}

/// Converts text to terms, and caches the term of each word, because a catalog repeats its words.
#[derive(Default)]
pub(crate) struct Analyzer {
    terms_by_word: HashMap<String, Option<String>>,
}

impl Analyzer {
    /// Calls `visit` with each term of `text`, including those of compound words.
    pub fn visit_terms(&mut self, text: &str, mut visit: impl FnMut(&str)) {
        visit_words(text, Compounds::Include, &mut |word| {
            let term = match self.terms_by_word.get(word) {
                Some(cached) => cached,
                None => self.terms_by_word.entry(word.into()).or_insert(to_term(word)),
            };
            if let Some(term) = term {
                visit(term);
            }
        });
    }
}

/// Returns the stem of a case-folded word, or `None` for a stop word.
pub(crate) fn to_term(word: &str) -> Option<String> {
    if is_stop_word(word) {
        None
    } else if word.is_ascii() {
        Some(Stemmer::new(Algorithm::English).stem(word).into_owned())
    } else {
        Some(word.chars().take(NON_ASCII_STEM_CHARS).collect())
    }
}

fn is_stop_word(word: &str) -> bool {
    static SORTED: LazyLock<Vec<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    SORTED.binary_search(&word).is_ok()
}

/// Returns the words of `text` that are not English stop words, without case folding or stemming.
pub fn iter_content_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| classify_char(character) == CharClass::Separator)
        .filter(|word| !word.is_empty() && !is_stop_word(&word.to_ascii_lowercase()))
}

/// Calls `visit` with each case-folded word of `text`. An identifier yields each of its parts, and
/// text in a script without spaces yields character bigrams.
pub(crate) fn visit_words(text: &str, compounds: Compounds, visit: &mut dyn FnMut(&str)) {
    let mut word = WordBuffer { text: String::new(), part_start: 0, compounds, visit };
    let mut characters = text
        .chars()
        .map(|character| (character, classify_char(character)))
        .filter(|(_, class)| *class != CharClass::Mark);
    let mut previous_character = ' ';
    let mut previous_class = CharClass::Separator;
    while let Some((character, class)) = characters.next() {
        match class {
            CharClass::Separator | CharClass::Mark => word.end_word(),
            CharClass::Connector => word.end_part(),
            CharClass::Unspaced { is_ideograph } => {
                word.end_word();
                if matches!(previous_class, CharClass::Unspaced { .. }) {
                    (word.visit)(&String::from_iter([previous_character, character]));
                }
                if is_ideograph {
                    (word.visit)(character.encode_utf8(&mut [0; 4]));
                }
            }
            CharClass::Upper | CharClass::Lower | CharClass::Digit => {
                let starts_part = match (previous_class, class) {
                    (CharClass::Upper, CharClass::Upper) => ends_acronym(characters.clone()),
                    (CharClass::Upper, CharClass::Lower) => false,
                    _ => previous_class != class,
                };
                if starts_part {
                    word.end_part();
                }
                push_folded(character, &mut word.text);
            }
        }
        previous_character = character;
        previous_class = class;
    }
    word.end_word();
}

/// Given the characters `following` the second of two uppercase letters, returns true if that letter
/// starts a new word. It does for the `S` of `HTTPServer`, but not for the `L` of `URLs`.
fn ends_acronym(mut following: impl Iterator<Item = (char, CharClass)>) -> bool {
    match following.next() {
        Some(('s', _)) => matches!(following.next(), Some((_, CharClass::Lower))),
        next => matches!(next, Some((_, CharClass::Lower))),
    }
}

/// The word that is being read, which may be an identifier of several parts.
struct WordBuffer<'a> {
    text: String,
    /// The offset in `text` of the current part.
    part_start: usize,
    compounds: Compounds,
    visit: &'a mut dyn FnMut(&str),
}

impl WordBuffer<'_> {
    fn end_part(&mut self) {
        let part = self.text.get(self.part_start..).unwrap_or_default();
        if (1..=MAX_WORD_BYTES).contains(&part.len()) {
            (self.visit)(part);
        }
        self.part_start = self.text.len();
    }

    fn end_word(&mut self) {
        let is_compound = (1..self.text.len()).contains(&self.part_start);
        self.end_part();
        if is_compound && self.compounds == Compounds::Include && self.text.len() <= MAX_WORD_BYTES
        {
            (self.visit)(&self.text);
        }
        self.text.clear();
        self.part_start = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join_terms(text: &str) -> String {
        let mut terms = Vec::new();
        Analyzer::default().visit_terms(text, |term| terms.push(term.to_owned()));
        terms.join(" ")
    }

    #[test]
    fn identifier_yields_its_parts_and_their_compound() {
        assert_eq!(join_terms("getUser"), "get user getus");
        assert_eq!(join_terms("get_user"), join_terms("Get-User"));
        assert_eq!(join_terms("get_user"), join_terms("getUser"));
        assert_eq!(join_terms("HTTPServer URLs s3"), "http server httpserver url 3 s3");
    }

    #[test]
    fn english_is_stemmed_and_stop_words_are_removed() {
        assert_eq!(join_terms("What's the status of my cancelled orders?"), "status cancel order");
        assert!(STOP_WORDS.split(' ').is_sorted());
    }

    #[test]
    fn case_accents_and_width_are_folded() {
        for text in ["CAFÉ", "cafe\u{301}", "ｃａｆｅ"] {
            assert_eq!(join_terms(text), join_terms("cafe"), "{text}");
        }
        assert_eq!(join_terms("Straße İzmir Łódź"), join_terms("strasse izmir lodz"));
        assert_eq!(join_terms("Заказы ΟΔΟΣ"), join_terms("заказов οδος"));
    }

    #[test]
    fn scripts_without_spaces_yield_bigrams() {
        assert_eq!(join_terms("查订单API"), "查 查订 订 订单 单 api");
        assert_eq!(join_terms("주문을"), "주문 문을");
        assert_eq!(join_terms("नमस्ते।"), "नमस्त");
    }
}
