//! The full-text index, which ranks the sections of documents by their words. It lives in memory
//! and is built from Postgres at each start, so it can never be stale or damaged.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use parking_lot::Mutex;
use tantivy::collector::TopDocs;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, ConstScoreQuery, Query, TermSetQuery};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{
    DocAddress, IndexReader, IndexWriter, ReloadPolicy, Score, Searcher, TantivyDocument, Term,
};
use uuid::Uuid;
use waypost_text::words::Language;

use crate::note::{SECTION_BYTES, split_text};

const WRITER_BYTES: usize = 32 << 20;
const MAX_QUERY_WORDS: usize = 64;
const DOCUMENT_FIELD: &str = "document";
const RANGE_FIELD: &str = "range";

pub(crate) struct Index {
    index: tantivy::Index,
    /// The writer is created for the first document, because even an idle one takes megabytes and
    /// several threads.
    writer: Mutex<Option<IndexWriter>>,
    reader: IndexReader,
    /// A query is stemmed in each of the languages that documents have been written in.
    languages: Mutex<BTreeSet<Language>>,
    source_field: Field,
    document_field: Field,
    /// This field holds a section's start and end, as [`pack_range`] writes them.
    range_field: Field,
    /// Each stem in this field follows its language's code, so that two languages never share one.
    stems_field: Field,
}

/// A document to add to the index, or to take out of it.
pub(crate) struct IndexEntry {
    pub id: i64,
    /// The digest changes whenever the title or the text does.
    pub digest: Uuid,
    pub path: String,
    pub title: String,
    /// If this is `None`, the document is taken out.
    pub text: Option<String>,
}

/// A section that holds some of a query's words.
pub(crate) struct WordMatch {
    pub document: i64,
    pub section: Range<usize>,
    pub score: f32,
}

/// Makes a word count as rare as it is in all languages together. Otherwise a lone
/// German note would win a search with “die”.
struct CrossLanguageStatistics<'a> {
    searcher: &'a Searcher,
    frequencies: HashMap<Term, u64>,
}

impl IndexEntry {
    pub fn removal(id: i64, digest: Uuid) -> Self {
        Self {
            id,
            digest,
            path: String::new(),
            title: String::new(),
            text: None,
        }
    }
}

impl Index {
    pub fn new() -> tantivy::Result<Self> {
        let stem_indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let stem_options = TextOptions::default().set_indexing_options(stem_indexing);

        let mut schema = Schema::builder();
        let source_field = schema.add_text_field("source", STRING);
        let document_field = schema.add_i64_field(DOCUMENT_FIELD, INDEXED | FAST);
        let range_field = schema.add_u64_field(RANGE_FIELD, FAST);
        let stems_field = schema.add_text_field("stems", stem_options);

        let index = tantivy::Index::create_in_ram(schema.build());
        let reader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;
        Ok(Self {
            index,
            writer: Mutex::default(),
            reader,
            languages: Mutex::default(),
            source_field,
            document_field,
            range_field,
            stems_field,
        })
    }

    /// Adds, replaces or removes a document. Searches see it after the next [`Self::commit`].
    pub fn put(&self, source: Uuid, entry: &IndexEntry) -> tantivy::Result<()> {
        let sections = self.sections(source, entry);

        let mut slot = self.writer.lock();
        let writer = match &mut *slot {
            Some(writer) => writer,
            empty => empty.insert(self.index.writer_with_num_threads(1, WRITER_BYTES)?),
        };
        writer.delete_term(Term::from_field_i64(self.document_field, entry.id));
        for section in sections {
            writer.add_document(section)?;
        }
        Ok(())
    }

    pub fn remove_source(&self, source: Uuid) {
        if let Some(writer) = &*self.writer.lock() {
            writer.delete_term(self.source_term(source));
        }
    }

    pub fn commit(&self) -> tantivy::Result<()> {
        if let Some(writer) = &mut *self.writer.lock() {
            writer.commit()?;
        }
        self.reader.reload()
    }

    /// Returns the best sections by BM25, best first. If `sources` is `None`, all are searched.
    pub fn search(
        &self,
        words: &str,
        sources: Option<&[Uuid]>,
        limit: usize,
    ) -> tantivy::Result<Vec<WordMatch>> {
        let searcher = self.reader.searcher();
        let mut statistics = CrossLanguageStatistics {
            searcher: &searcher,
            frequencies: HashMap::new(),
        };
        let mut terms = Vec::new();
        for forms in self.terms_by_word(words) {
            statistics.add_word(&forms)?;
            terms.extend(forms);
        }

        let mut query: Box<dyn Query> = Box::new(BooleanQuery::new_multiterms_query(terms));
        if let Some(sources) = sources {
            let filter = self.source_filter(sources);
            query = Box::new(BooleanQuery::intersection(vec![query, filter]));
        }

        let collector = TopDocs::with_limit(limit).order_by_score();
        let best = searcher.search_with_statistics_provider(&query, &collector, &statistics)?;
        read_matches(&searcher, best)
    }

    /// Returns one list for each word of a query, which holds the word's stem in every language.
    fn terms_by_word(&self, words: &str) -> Vec<Vec<Term>> {
        let languages = self.languages.lock().clone();
        let mut by_word = vec![Vec::new(); MAX_QUERY_WORDS];
        for language in languages {
            for (forms, stem) in by_word.iter_mut().zip(language.stems(words)) {
                let text = format!("{}{stem}", language.code());
                forms.push(Term::from_field_text(self.stems_field, &text));
            }
        }
        by_word
    }

    /// Returns a query that matches everything in `sources`, and adds nothing to a score.
    fn source_filter(&self, sources: &[Uuid]) -> Box<dyn Query> {
        let terms = sources.iter().map(|source| self.source_term(*source));
        let query = Box::new(TermSetQuery::new(terms));
        Box::new(ConstScoreQuery::new(query, 0.0))
    }

    /// Splits a document into sections. Each is also found by the document's path and title.
    fn sections(&self, source: Uuid, entry: &IndexEntry) -> Vec<TantivyDocument> {
        let Some(text) = &entry.text else {
            return Vec::new();
        };
        let language = Language::of(text);
        self.languages.lock().insert(language);
        let name_stems = language.stems(&format!("{} {}", entry.path, entry.title));

        let mut sections = Vec::new();
        for range in split_text(text, SECTION_BYTES) {
            let text_stems = language.stems(&text[range.clone()]);
            let mut stems = String::new();
            for stem in name_stems.iter().chain(&text_stems) {
                stems += language.code();
                stems += stem;
                stems += " ";
            }

            let mut section = TantivyDocument::new();
            section.add_text(self.source_field, source.to_string());
            section.add_i64(self.document_field, entry.id);
            section.add_u64(self.range_field, pack_range(range));
            section.add_text(self.stems_field, stems);
            sections.push(section);
        }
        sections
    }

    fn source_term(&self, source: Uuid) -> Term {
        Term::from_field_text(self.source_field, &source.to_string())
    }
}

impl CrossLanguageStatistics<'_> {
    /// Gives each of a word's forms the frequency of all of them together.
    fn add_word(&mut self, forms: &[Term]) -> tantivy::Result<()> {
        let mut frequency = 0;
        for form in forms {
            frequency += self.searcher.doc_freq(form)?;
        }
        for form in forms {
            self.frequencies.insert(form.clone(), frequency);
        }
        Ok(())
    }
}

impl Bm25StatisticsProvider for CrossLanguageStatistics<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        self.searcher.total_num_docs()
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.frequencies.get(term).copied().unwrap_or_default())
    }
}

/// Looks up the document and the range of each section that a search found.
fn read_matches(
    searcher: &Searcher,
    found: Vec<(Score, DocAddress)>,
) -> tantivy::Result<Vec<WordMatch>> {
    let mut document_columns = Vec::new();
    let mut range_columns = Vec::new();
    for segment in searcher.segment_readers() {
        document_columns.push(segment.fast_fields().i64(DOCUMENT_FIELD)?);
        range_columns.push(segment.fast_fields().u64(RANGE_FIELD)?);
    }

    let mut matches = Vec::new();
    for (score, address) in found {
        let segment = address.segment_ord as usize;
        if let Some(document) = document_columns[segment].first(address.doc_id)
            && let Some(packed) = range_columns[segment].first(address.doc_id)
        {
            matches.push(WordMatch {
                document,
                section: unpack_range(packed),
                score,
            });
        }
    }
    Ok(matches)
}

/// Puts a range's start into the upper half of a number, and its end into the lower half.
fn pack_range(range: Range<usize>) -> u64 {
    ((range.start as u64) << 32) | range.end as u64
}

fn unpack_range(packed: u64) -> Range<usize> {
    let start = (packed >> 32) as usize;
    let end = packed as u32 as usize;
    start..end
}
