//! Splits code into comments, strings, numbers, keywords and calls, so that it can be coloured.
//!
//! One lexer serves every language, because a set of real grammars would be larger than the rest
//! of the frontend.

/// Code past this many tokens stays plain, since its elements would cost more than the colours
/// are worth.
const MAX_TOKENS: usize = 5000;

const KEYWORDS: &str = "and as async await break case catch class const continue def default \
    defer delete do done elif else enum esac except export extends false False fi final finally \
    fn for from fun func function if impl implements import in interface is lambda let loop match \
    mod mut namespace new nil None not null or package pass private protected pub public raise \
    return self static struct super switch then this throw trait true True try type typeof \
    undefined unsafe use using val var void where while with yield";
const SQL_KEYWORDS: &str = "alter and as asc by case create delete desc distinct drop else end \
    exists from group having in index inner insert into is join key left limit not null on or \
    order primary select set table then union update values when where with";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TokenKind {
    Plain,
    Comment,
    String,
    Number,
    Keyword,
    Call,
}

impl TokenKind {
    pub fn css_class(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Comment => "comment",
            Self::String => "string",
            Self::Number => "number",
            Self::Keyword => "keyword",
            Self::Call => "call",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub kind: TokenKind,
    pub text: String,
}

/// Splits `code` into tokens whose texts, joined, are the code.
pub fn tokenize(language: &str, code: &str) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = code;

    if let Some(syntax) = Syntax::for_language(language) {
        while !rest.is_empty() && tokens.len() < MAX_TOKENS {
            let (kind, length) = syntax.first_token(rest);
            let text = &rest[..length];
            match tokens.last_mut() {
                Some(last) if last.kind == kind => last.text.push_str(text),
                _ => tokens.push(Token {
                    kind,
                    text: text.to_owned(),
                }),
            }
            rest = &rest[length..];
        }
    }

    tokens.push(Token {
        kind: TokenKind::Plain,
        text: rest.to_owned(),
    });
    tokens
}

struct Comment {
    open: &'static str,
    close: &'static str,
}

impl Comment {
    const SLASHES: Self = Self::line("//");
    const HASH: Self = Self::line("#");
    const DASHES: Self = Self::line("--");
    const BLOCK: Self = Self {
        open: "/*",
        close: "*/",
    };
    const MARKUP: Self = Self {
        open: "<!--",
        close: "-->",
    };

    const fn line(open: &'static str) -> Self {
        Self { open, close: "\n" }
    }

    /// Returns the length of the comment that `code` begins with.
    fn length(&self, code: &str) -> usize {
        match code[self.open.len()..].find(self.close) {
            Some(content) => self.open.len() + content + self.close.len(),
            None => code.len(),
        }
    }
}

struct Syntax {
    comments: &'static [Comment],
    /// A quote that begins with another one comes before it.
    quotes: &'static [&'static str],
    /// The keywords are separated by spaces.
    keywords: &'static str,
    ignores_case: bool,
}

impl Syntax {
    const C_LIKE: Self = Self {
        comments: &[Comment::SLASHES, Comment::BLOCK],
        quotes: &["\"", "'", "`"],
        keywords: KEYWORDS,
        ignores_case: false,
    };

    /// Returns `None` for a language that is not code. An unknown language is taken to be like C.
    fn for_language(language: &str) -> Option<Self> {
        let syntax = match language.to_ascii_lowercase().as_str() {
            "" | "text" | "txt" | "plaintext" | "markdown" | "md" | "diff" => return None,
            "python" | "py" | "ruby" | "rb" | "r" | "perl" | "elixir" | "sh" | "bash" | "zsh"
            | "shell" | "powershell" => Self {
                comments: &[Comment::HASH],
                quotes: &["\"\"\"", "\"", "'"],
                ..Self::C_LIKE
            },
            "yaml" | "yml" | "toml" | "ini" | "dockerfile" | "makefile" | "nginx" => Self {
                comments: &[Comment::HASH],
                quotes: &["\"", "'"],
                keywords: "true false null",
                ..Self::C_LIKE
            },
            "sql" | "postgresql" => Self {
                comments: &[Comment::DASHES, Comment::BLOCK],
                quotes: &["'"],
                keywords: SQL_KEYWORDS,
                ignores_case: true,
            },
            "lua" | "haskell" => Self {
                comments: &[Comment::DASHES],
                quotes: &["\""],
                ..Self::C_LIKE
            },
            "html" | "xml" | "svg" => Self {
                comments: &[Comment::MARKUP],
                quotes: &["\""],
                keywords: "",
                ..Self::C_LIKE
            },
            "css" => Self {
                comments: &[Comment::BLOCK],
                quotes: &["\"", "'"],
                keywords: "",
                ..Self::C_LIKE
            },
            // A single quote may begin a lifetime.
            "rust" | "rs" => Self {
                quotes: &["\""],
                ..Self::C_LIKE
            },
            _ => Self::C_LIKE,
        };
        Some(syntax)
    }

    /// Returns the kind, and the length in bytes, of the token that `code` begins with.
    fn first_token(&self, code: &str) -> (TokenKind, usize) {
        for comment in self.comments {
            if code.starts_with(comment.open) {
                return (TokenKind::Comment, comment.length(code));
            }
        }
        for quote in self.quotes {
            if code.starts_with(quote) {
                return (TokenKind::String, string_length(code, quote));
            }
        }

        let ends_word = |c: char| !c.is_alphanumeric() && c != '_';
        let length = code.find(ends_word).unwrap_or(code.len());
        let (word, rest) = code.split_at(length);
        if word.is_empty() {
            let first_character = code.chars().next().map_or(0, char::len_utf8);
            return (TokenKind::Plain, first_character);
        }

        let kind = if word.starts_with(|c: char| c.is_ascii_digit()) {
            TokenKind::Number
        } else if self.is_keyword(word) {
            TokenKind::Keyword
        } else if rest.starts_with('(') {
            TokenKind::Call
        } else {
            TokenKind::Plain
        };
        (kind, length)
    }

    fn is_keyword(&self, word: &str) -> bool {
        let mut keywords = self.keywords.split(' ');
        if self.ignores_case {
            keywords.any(|keyword| keyword.eq_ignore_ascii_case(word))
        } else {
            keywords.any(|keyword| keyword == word)
        }
    }
}

/// Returns the length of the string that `code` begins with. An unclosed one ends with its line,
/// unless its kind of quote can span lines.
fn string_length(code: &str, quote: &str) -> usize {
    let is_one_line = matches!(quote, "\"" | "'");
    let mut characters = code.char_indices().skip(quote.len());
    while let Some((index, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == '\n' && is_one_line {
            return index;
        } else if code[index..].starts_with(quote) {
            return index + quote.len();
        }
    }
    code.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the code with each coloured token as `<class:text>`.
    fn marked(language: &str, code: &str) -> String {
        let mark = |token: Token| match token.kind {
            TokenKind::Plain => token.text,
            kind => format!("<{}:{}>", kind.css_class(), token.text),
        };
        tokenize(language, code).into_iter().map(mark).collect()
    }

    #[test]
    fn each_kind_of_token_is_found() {
        assert_eq!(
            marked("JS", "let x2 = f(10, 'é') /* no */;"),
            "<keyword:let> x2 = <call:f>(<number:10>, <string:'é'>) <comment:/* no */>;"
        );
    }

    #[test]
    fn prose_is_not_coloured() {
        assert_eq!(marked("", "let x = 1"), "let x = 1");
        assert_eq!(marked("text", "let x = 1"), "let x = 1");
    }

    #[test]
    fn only_sql_keywords_ignore_case() {
        assert_eq!(marked("sql", "SELECT a"), "<keyword:SELECT> a");
        assert_eq!(marked("rust", "LET a"), "LET a");
    }

    #[test]
    fn a_lifetime_is_not_a_string() {
        assert_eq!(marked("rust", "&'a str"), "&'a str");
    }

    #[test]
    fn a_string_ends_at_its_quote_or_with_its_line() {
        assert_eq!(marked("c", r#""a\"b" c"#), r#"<string:"a\"b"> c"#);
        assert_eq!(marked("c", "\"a\nb"), "<string:\"a>\nb");
        assert_eq!(marked("py", "\"\"\"a\nb"), "<string:\"\"\"a\nb>");
    }

    #[test]
    fn code_that_is_cut_off_anywhere_keeps_its_text() {
        let code = "ñ(\"🦉\\\\\") # é\n/* a */ <!-- b --> -- `c` \"\"\"d\\";
        for language in ["python", "toml", "sql", "lua", "html", "css", "rust", "go"] {
            for (end, _) in code.char_indices() {
                let tokens = tokenize(language, &code[..end]);
                let joined: String = tokens.into_iter().map(|token| token.text).collect();
                assert_eq!(joined, code[..end]);
            }
        }
    }

    #[test]
    fn very_long_code_ends_in_one_plain_token() {
        let tokens = tokenize("c", &"1 ".repeat(MAX_TOKENS));
        assert_eq!(tokens.len(), MAX_TOKENS + 1);
        assert_eq!(tokens[MAX_TOKENS].text, "1 ".repeat(MAX_TOKENS / 2));
    }
}
