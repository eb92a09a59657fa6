//! The index of words, in memory. It is built from Postgres at each start, so it can never be stale or damaged.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use parking_lot::Mutex;
use tantivy::collector::TopDocs;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, ConstScoreQuery, Query, TermSetQuery};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term};
use uuid::Uuid;
use waypost_text::words::Language;

use super::note::{SECTION_BYTES, pieces};

const WRITER_BYTES: usize = 32 << 20;
const MAX_QUERY_WORDS: usize = 64;

pub struct Index {
    index: tantivy::Index,
    /// It comes with the first document, since even an idle one takes megabytes and several threads.
    writer: Mutex<Option<IndexWriter>>,
    reader: IndexReader,
    /// Of the documents. A query is stemmed in each.
    languages: Mutex<BTreeSet<Language>>,
    source: Field,
    document: Field,
    /// A section's start and end, in one number.
    place: Field,
    /// Each stem after its language's code, so that the stems of two languages never meet.
    stems: Field,
}

pub struct Entry {
    pub id: i64,
    /// Changes with its title and its text.
    pub digest: Uuid,
    pub path: String,
    pub title: String,
    /// `None` takes the document out.
    pub text: Option<String>,
}

pub struct Match {
    pub document: i64,
    pub section: Range<usize>,
    pub score: f32,
}

/// Makes a word as rare as it is in all languages together. Otherwise a lone German note would win with “die”.
struct Blended<'a> {
    searcher: &'a Searcher,
    frequencies: HashMap<Term, u64>,
}

impl Index {
    pub fn new() -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let source = schema.add_text_field("source", STRING);
        let document = schema.add_i64_field("document", INDEXED | FAST);
        let place = schema.add_u64_field("place", FAST);
        let stems = schema.add_text_field(
            "stems",
            TextOptions::default().set_indexing_options(indexing),
        );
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
            source,
            document,
            place,
            stems,
        })
    }

    /// Searches see it after the next [`commit`](Self::commit).
    pub fn put(&self, source: Uuid, entry: &Entry) -> tantivy::Result<()> {
        let sections = entry
            .text
            .as_ref()
            .map(|text| self.sections(source, entry, text))
            .unwrap_or_default();
        let mut writer = self.writer.lock();
        let writer = match &mut *writer {
            Some(writer) => writer,
            none => none.insert(self.index.writer_with_num_threads(1, WRITER_BYTES)?),
        };
        writer.delete_term(Term::from_field_i64(self.document, entry.id));
        sections
            .into_iter()
            .try_for_each(|section| writer.add_document(section).map(drop))
    }

    pub fn remove_source(&self, source: Uuid) {
        if let Some(writer) = &*self.writer.lock() {
            writer.delete_term(self.source_term(source));
        }
    }

    pub fn commit(&self) -> tantivy::Result<()> {
        self.writer
            .lock()
            .as_mut()
            .map(IndexWriter::commit)
            .transpose()?;
        self.reader.reload()
    }

    /// The best sections, by BM25. `sources` is `None` for all.
    pub fn search(
        &self,
        words: &str,
        sources: Option<&[Uuid]>,
        limit: usize,
    ) -> tantivy::Result<Vec<Match>> {
        let (searcher, languages) = (self.reader.searcher(), self.languages.lock().clone());
        let term = |language: Language, stem: &str| {
            Term::from_field_text(self.stems, &[language.code(), stem].concat())
        };
        let stemmed: Vec<_> = languages
            .into_iter()
            .map(|language| (language, language.stems(words)))
            .collect();
        let (mut blended, mut terms) = (
            Blended {
                searcher: &searcher,
                frequencies: HashMap::new(),
            },
            Vec::new(),
        );
        for word in 0..MAX_QUERY_WORDS {
            let forms: Vec<_> = stemmed
                .iter()
                .filter_map(|(language, stems)| Some(term(*language, stems.get(word)?)))
                .collect();
            let frequency = forms
                .iter()
                .map(|form| searcher.doc_freq(form))
                .sum::<tantivy::Result<u64>>()?;
            blended
                .frequencies
                .extend(forms.iter().map(|form| (form.clone(), frequency)));
            terms.extend(forms);
        }
        let mut query: Box<dyn Query> = Box::new(BooleanQuery::new_multiterms_query(terms));
        if let Some(sources) = sources {
            let within = TermSetQuery::new(sources.iter().map(|source| self.source_term(*source)));
            let within = Box::new(ConstScoreQuery::new(Box::new(within), 0.0));
            query = Box::new(BooleanQuery::intersection(vec![query, within]));
        }
        let best = TopDocs::with_limit(limit).order_by_score();
        let best = searcher.search_with_statistics_provider(&query, &best, &blended)?;
        let columns = searcher
            .segment_readers()
            .iter()
            .map(|segment| segment.fast_fields());
        let columns = columns.map(|fields| Ok((fields.i64("document")?, fields.u64("place")?)));
        let columns = columns.collect::<tantivy::Result<Vec<_>>>()?;
        let found = best.into_iter().filter_map(|(score, address)| {
            let (documents, places) = &columns[address.segment_ord as usize];
            let place = places.first(address.doc_id)?;
            let section = (place >> 32) as usize..place as u32 as usize;
            Some(Match {
                document: documents.first(address.doc_id)?,
                section,
                score,
            })
        });
        Ok(found.collect())
    }

    fn sections(&self, source: Uuid, entry: &Entry, text: &str) -> Vec<TantivyDocument> {
        let language = Language::of(text);
        self.languages.lock().insert(language);
        let named = language.stems(&format!("{} {}", entry.path, entry.title));
        let section = |place: Range<usize>| {
            let own = language.stems(&text[place.clone()]);
            let stems: String = named
                .iter()
                .chain(&own)
                .flat_map(|stem| [language.code(), stem, " "])
                .collect();
            let mut section = TantivyDocument::new();
            section.add_text(self.source, source.to_string());
            section.add_i64(self.document, entry.id);
            section.add_u64(self.place, (place.start as u64) << 32 | place.end as u64);
            section.add_text(self.stems, stems);
            section
        };
        pieces(text, SECTION_BYTES)
            .into_iter()
            .map(section)
            .collect()
    }

    fn source_term(&self, source: Uuid) -> Term {
        Term::from_field_text(self.source, &source.to_string())
    }
}

impl Bm25StatisticsProvider for Blended<'_> {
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
