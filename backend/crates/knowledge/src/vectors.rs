//! One model's vectors in memory, a byte for each dimension, and the scan that compares a query with them all.

use std::collections::HashMap;

use uuid::Uuid;

#[derive(Default)]
pub struct Vectors {
    pub model: String,
    pub documents: HashMap<i64, Embedded>,
}

pub struct Embedded {
    pub source: Uuid,
    /// Of the text that it was made from.
    pub digest: Uuid,
    dimensions: usize,
    passages: Box<[i8]>,
    lengths: Box<[f32]>,
}

pub struct Near {
    pub document: i64,
    pub passage: usize,
    pub cosine: f32,
}

pub struct Vector(Vec<i8>);

impl Vector {
    /// Scaled to use the whole range, since only its direction matters.
    pub fn new(vector: &[f32]) -> Self {
        let largest = vector
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self(
            vector
                .iter()
                .map(|value| (value / largest * 127.0).round() as i8)
                .collect(),
        )
    }

    pub fn from_stored(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    pub fn stored(&self) -> Vec<u8> {
        self.0.iter().map(|value| value.cast_unsigned()).collect()
    }

    /// Vectors of different sizes have nothing in common.
    pub fn cosine(&self, other: &Self) -> f32 {
        if self.0.len() == other.0.len() {
            dot(&self.0, &other.0) / (length(&self.0) * length(&other.0))
        } else {
            0.0
        }
    }
}

impl Embedded {
    pub fn new(source: Uuid, digest: Uuid, dimensions: usize, stored: &[u8]) -> Self {
        let passages = Vector::from_stored(stored).0.into_boxed_slice();
        let lengths = passages
            .chunks_exact(dimensions.max(1))
            .map(length)
            .collect();
        Self {
            source,
            digest,
            dimensions,
            passages,
            lengths,
        }
    }
}

impl Vectors {
    /// The documents that have the nearest passages, nearest first.
    pub fn nearest(&self, query: &[f32], sources: &[Uuid], limit: usize) -> Vec<Near> {
        let Vector(query) = Vector::new(query);
        let query_length = length(&query);
        let comparable = |embedded: &Embedded| {
            embedded.dimensions == query.len() && sources.contains(&embedded.source)
        };
        let near = self
            .documents
            .iter()
            .filter(|(_, embedded)| comparable(embedded))
            .filter_map(|(id, embedded)| {
                let passages = embedded
                    .passages
                    .chunks_exact(query.len())
                    .zip(&embedded.lengths);
                let cosines = passages
                    .map(|(passage, length)| dot(passage, &query) / (length * query_length));
                let (passage, cosine) = cosines.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
                Some(Near {
                    document: *id,
                    passage,
                    cosine,
                })
            });
        let mut near: Vec<_> = near.collect();
        let order = |a: &Near, b: &Near| {
            b.cosine
                .total_cmp(&a.cosine)
                .then(a.document.cmp(&b.document))
        };
        if near.len() > limit {
            near.select_nth_unstable_by(limit, order);
            near.truncate(limit);
        }
        near.sort_unstable_by(order);
        near
    }
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter()
        .zip(b)
        .map(|(a, b)| i32::from(i16::from(*a) * i16::from(*b)))
        .sum::<i32>() as f32
}

fn length(vector: &[i8]) -> f32 {
    dot(vector, vector).sqrt().max(1.0)
}
