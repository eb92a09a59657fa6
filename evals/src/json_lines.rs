//! Reads the JSON Lines files that the benchmarks take as input.

use std::io::{BufReader, Read};

use anyhow::Result;
use serde::de::DeserializeOwned;

pub fn read<T: DeserializeOwned>(file: impl Read) -> Result<Vec<T>> {
    let deserializer = serde_json::Deserializer::from_reader(BufReader::new(file));
    let mut rows = Vec::new();
    for row in deserializer.into_iter() {
        rows.push(row?);
    }
    Ok(rows)
}
