//! Breaks text into lines, and a name only where its parts meet.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

use crate::phrases::layout::BETWEEN;

/// Each kind of break is used only on the lines that those before it left too long.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    // Code in a sentence may have the same bar as a layout.
    let skipped = usize::from(text.contains('`'));
    let separators = [
        (
            WordSeparator::Custom(|text| Box::new(text.split_inclusive(BETWEEN).map(Word::from))),
            false,
        ),
        (WordSeparator::AsciiSpace, false),
        (WordSeparator::Custom(|text| Box::new(parts_of_name(text).map(Word::from))), true),
    ];
    separators.into_iter().skip(skipped).fold(
        vec![text.into()],
        |lines: Vec<String>, (separator, is_last)| {
            let options = Options::new(width).word_separator(separator).break_words(is_last);
            let options = options.word_splitter(WordSplitter::NoHyphenation);
            lines.iter().flat_map(|line| textwrap::wrap(line, &options)).map(String::from).collect()
        },
    )
}

/// A name in the pieces between which it may be broken.
pub fn parts_of_name(name: &str) -> impl Iterator<Item = &str> {
    name.split_inclusive("::").flat_map(|part| {
        // A file keeps its extension and its line.
        let is_place = part.trim_end_matches("::").contains(':') && !part.contains('/');
        part.split_inclusive(move |c| "/<,|".contains(c) || (c == '.' && !is_place))
    })
}

/// The first line of some text, marked if there is more.
pub fn first_line(text: &str, width: usize) -> String {
    const MARK: &str = " ..";
    match &wrap(text, width)[..] {
        [line] => line.clone(),
        _ => wrap(text, width.saturating_sub(MARK.len())).swap_remove(0) + MARK,
    }
}
