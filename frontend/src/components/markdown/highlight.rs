//! Colours comments, strings, numbers, keywords and calls. One lexer serves every language, since a set of real
//! grammars would be larger than the rest of the frontend.

const KEYWORDS: &str = "and as async await break case catch class const continue def default defer delete do done elif \
    else enum esac except export extends false False fi final finally fn for from fun func function if impl implements \
    import in interface is lambda let loop match mod mut namespace new nil None not null or package pass private \
    protected pub public raise return self static struct super switch then this throw trait true True try type \
    typeof undefined unsafe use using val var void where while with yield";
const SQL_KEYWORDS: &str = "alter and as asc by case create delete desc distinct drop else end exists from group having in \
    index inner insert into is join key left limit not null on or order primary select set table then union update \
    values when where with";

struct Syntax {
    /// What opens and what closes each kind of comment.
    comments: &'static [(&'static str, &'static str)],
    quotes: &'static [&'static str],
    keywords: &'static str,
}

impl Syntax {
    fn of(language: &str) -> Option<Self> {
        const SLASHES: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
        let (comments, quotes, keywords): (&[_], &[_], _) = match language
            .to_ascii_lowercase()
            .as_str()
        {
            "" | "text" | "txt" | "plaintext" | "markdown" | "md" | "diff" => return None,
            "python" | "py" | "ruby" | "rb" | "r" | "perl" | "elixir" | "sh" | "bash" | "zsh"
            | "shell" | "powershell" => (&[("#", "\n")], &["\"\"\"", "\"", "'"], KEYWORDS),
            "yaml" | "yml" | "toml" | "ini" | "dockerfile" | "makefile" | "nginx" => {
                (&[("#", "\n")], &["\"", "'"], "true false null")
            }
            "sql" | "postgresql" => (&[("--", "\n"), ("/*", "*/")], &["'"], SQL_KEYWORDS),
            "lua" | "haskell" => (&[("--", "\n")], &["\""], KEYWORDS),
            "html" | "xml" | "svg" => (&[("<!--", "-->")], &["\""], ""),
            "css" => (&[("/*", "*/")], &["\"", "'"], ""),
            // A single quote may begin a lifetime.
            "rust" | "rs" => (SLASHES, &["\""], KEYWORDS),
            _ => (SLASHES, &["\"", "'", "`"], KEYWORDS),
        };
        Some(Self {
            comments,
            quotes,
            keywords,
        })
    }

    /// The class and length of the token that `code` begins with.
    fn token(&self, code: &str) -> (&'static str, usize) {
        if let Some((open, close)) = self
            .comments
            .iter()
            .find(|(open, _)| code.starts_with(open))
        {
            return (
                "comment",
                code[open.len()..]
                    .find(close)
                    .map_or(code.len(), |at| open.len() + at + close.len()),
            );
        }
        if let Some(quote) = self.quotes.iter().find(|quote| code.starts_with(**quote)) {
            return ("string", string_length(code, quote));
        }
        let word = code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        let is_keyword = |keyword: &str| {
            keyword == word || (self.keywords == SQL_KEYWORDS && keyword.eq_ignore_ascii_case(word))
        };
        match word.chars().next() {
            None => ("", code.chars().next().map_or(0, char::len_utf8)),
            Some('0'..='9') => ("number", word.len()),
            _ if self.keywords.split(' ').any(is_keyword) => ("keyword", word.len()),
            _ if code[word.len()..].starts_with('(') => ("call", word.len()),
            _ => ("", word.len()),
        }
    }
}

fn string_length(code: &str, quote: &str) -> usize {
    let is_one_line = matches!(quote, "\"" | "'");
    let mut chars = code.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '\n' if is_one_line => return at,
            _ if code[at..].starts_with(quote) => return at + quote.len(),
            _ => {}
        }
    }
    code.len()
}

/// Stretches of the code, each with its CSS class. Joined, they are the code.
pub fn tokens(language: &str, mut code: &str) -> Vec<(&'static str, String)> {
    /// Past this, the elements would cost more than the colours are worth.
    const MAX_TOKENS: usize = 5000;
    let mut tokens: Vec<(&str, String)> = Vec::new();
    let syntax = Syntax::of(language);
    while let Some(syntax) = syntax
        .as_ref()
        .filter(|_| !code.is_empty() && tokens.len() < MAX_TOKENS)
    {
        let (class, length) = syntax.token(code);
        let (token, rest) = code.split_at(length);
        match tokens.last_mut() {
            Some((last, text)) if *last == class => text.push_str(token),
            _ => tokens.push((class, token.to_owned())),
        }
        code = rest;
    }
    tokens.push(("", code.to_owned()));
    tokens
}
