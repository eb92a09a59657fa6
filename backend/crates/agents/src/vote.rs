//! Lets the agents' examples vote on a message, by how similar their embeddings are to its own.

use waypost_api::EMBEDDING_ROUTE;
use waypost_gateway::Texts;
use waypost_knowledge::Vector;
use waypost_runs::{EarlyEnd, Run};

use crate::Agents;
use crate::examples::Example;

/// An example's weight is `exp(SHARPNESS × similarity)`.
const SHARPNESS: f32 = 12.0;
/// How many examples of each agent vote, so that having many examples wins nothing.
const VOTERS_PER_AGENT: usize = 3;
/// The similarity of one extra rival, which stands for “none of these agents”.
const NO_AGENT_SIMILARITY: f32 = 0.2;
/// That rival is stronger while some agent has too few examples to speak for itself. Otherwise the
/// only agent with examples would win every message.
const NO_AGENT_SIMILARITY_WITH_FEW_EXAMPLES: f32 = 0.34;
/// The winner needs this many times the weight of the runner-up.
const REQUIRED_LEAD: f32 = 4.0;
/// How much of a text is embedded. The smallest embedding models take little more.
const MAX_EMBEDDED_BYTES: usize = 480;
const TEXTS_PER_REQUEST: usize = 32;
/// Messages with nothing in common. Their cosine is near 0 with some models and above 0.7 with
/// others, so it is the baseline from which similarity is measured.
const UNRELATED_MESSAGES: [&str; 6] = [
    "How deep do tulip bulbs go?",
    "Write a limerick about a sailor.",
    "My violin has a cracked bridge.",
    "Who won the battle of Hastings?",
    "Explain why the compiler rejects this loop.",
    "Is paracetamol safe for children?",
];
/// A model that cannot tell the unrelated messages apart gives no baseline to measure from.
const MAX_BASELINE: f32 = 0.95;

impl Agents {
    /// Returns the index of the winning agent, if the vote is clear.
    pub(crate) async fn vote(
        &self,
        run: &Run,
        agent_count: usize,
        examples: &[Example],
        message: &str,
    ) -> Result<Option<usize>, EarlyEnd> {
        if examples.is_empty() || self.gateway.is_cooling_down(EMBEDDING_ROUTE) {
            return Ok(None);
        }
        let Some(model) = self.gateway.embedding_model() else {
            return Ok(None);
        };
        let request = Texts {
            model: &model,
            texts: &[embedded_part(message)],
            is_interactive: true,
        };
        let embeddings = self.gateway.embed(run, request).await?;
        let Some(embedding) = embeddings.first() else {
            return Ok(None);
        };
        let message = Vector::new(embedding);

        let mut texts = Vec::from(UNRELATED_MESSAGES.map(str::to_owned));
        texts.extend(examples.iter().map(|example| example.text.clone()));
        let vectors = self.cached_vectors(run, &model, &texts).await?;
        let (unrelated, example_vectors) = vectors.split_at(UNRELATED_MESSAGES.len());

        let mut cosines = vec![Vec::new(); agent_count];
        for (example, vector) in examples.iter().zip(example_vectors) {
            cosines[example.agent_index].push(vector.cosine(&message));
        }
        Ok(winner(cosines, mean_pairwise_cosine(unrelated)))
    }

    /// Returns a vector for each text. Vectors are stored, so that each is paid for only once.
    async fn cached_vectors(
        &self,
        run: &Run,
        model: &str,
        texts: &[String],
    ) -> Result<Vec<Vector>, EarlyEnd> {
        let mut stored = sqlx::query_scalar!(
            r#"SELECT vector AS "vector?"
               FROM unnest($2::text[]) WITH ORDINALITY AS wanted (text, place)
               LEFT JOIN example_vectors ON (model, digest) = ($1, md5(text)::uuid)
               ORDER BY place"#,
            model,
            texts
        )
        .fetch_all(&self.pool)
        .await?;

        let missing: Vec<_> = (0..texts.len())
            .filter(|index| stored[*index].is_none())
            .collect();
        for indexes in missing.chunks(TEXTS_PER_REQUEST) {
            let batch: Vec<_> = indexes.iter().map(|index| texts[*index].clone()).collect();
            let vectors = self.embed_and_store(run, model, &batch).await?;
            for (index, vector) in indexes.iter().zip(vectors) {
                stored[*index] = Some(vector);
            }
        }
        if !missing.is_empty() {
            self.delete_unused_vectors(texts).await?;
        }

        let vectors = stored
            .into_iter()
            .map(|bytes| Vector::from_bytes(&bytes.unwrap_or_default()));
        Ok(vectors.collect())
    }

    /// Returns the new vectors in their stored form.
    async fn embed_and_store(
        &self,
        run: &Run,
        model: &str,
        texts: &[String],
    ) -> Result<Vec<Vec<u8>>, EarlyEnd> {
        let parts: Vec<_> = texts.iter().map(|text| embedded_part(text)).collect();
        let request = Texts {
            model,
            texts: &parts,
            is_interactive: false,
        };
        let embeddings = self.gateway.embed(run, request).await?;
        let vectors: Vec<_> = embeddings
            .iter()
            .map(|embedding| Vector::new(embedding).to_bytes())
            .collect();
        sqlx::query!(
            "INSERT INTO example_vectors (model, digest, vector)
             SELECT $1, md5(text)::uuid, vector
             FROM unnest($2::text[], $3::bytea[]) AS made (text, vector)
             ON CONFLICT DO NOTHING",
            model,
            texts,
            &vectors
        )
        .execute(&self.pool)
        .await?;
        Ok(vectors)
    }

    /// Deletes the vectors of texts that are no example, no correction and not among `in_use`.
    async fn delete_unused_vectors(&self, in_use: &[String]) -> sqlx::Result<()> {
        sqlx::query!(
            "DELETE FROM example_vectors WHERE digest NOT IN (
                 SELECT md5(text)::uuid
                 FROM (SELECT unnest(examples) FROM agents
                       UNION SELECT text FROM corrections
                       UNION SELECT unnest($1::text[])) AS used (text))",
            in_use
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

fn embedded_part(text: &str) -> &str {
    let text = text.trim();
    &text[..text.floor_char_boundary(MAX_EMBEDDED_BYTES)]
}

fn mean_pairwise_cosine(vectors: &[Vector]) -> f32 {
    let mut cosines = Vec::new();
    for (index, vector) in vectors.iter().enumerate() {
        for earlier in &vectors[..index] {
            cosines.push(vector.cosine(earlier));
        }
    }
    cosines.iter().sum::<f32>() / cosines.len() as f32
}

struct Vote {
    /// It is `None` for the rival that stands for no agent.
    agent_index: Option<usize>,
    weight: f32,
}

/// Counts the vote. `cosines` holds, for each agent, the cosine of each example with the message.
fn winner(cosines: Vec<Vec<f32>>, unrelated_cosine: f32) -> Option<usize> {
    let baseline = if unrelated_cosine < MAX_BASELINE {
        unrelated_cosine
    } else {
        0.0
    };
    let weight_of = |cosine: &f32| (SHARPNESS * (cosine - baseline) / (1.0 - baseline)).exp();
    let no_agent_similarity = if cosines.iter().all(|own| own.len() >= VOTERS_PER_AGENT) {
        NO_AGENT_SIMILARITY
    } else {
        NO_AGENT_SIMILARITY_WITH_FEW_EXAMPLES
    };

    let mut votes = Vec::new();
    for (index, mut own) in cosines.into_iter().enumerate() {
        own.sort_by(|a, b| b.total_cmp(a));
        let weight = own.iter().take(VOTERS_PER_AGENT).map(weight_of).sum();
        votes.push(Vote {
            agent_index: Some(index),
            weight,
        });
    }
    votes.push(Vote {
        agent_index: None,
        weight: (SHARPNESS * no_agent_similarity).exp(),
    });

    votes.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let [first, second, ..] = votes.as_slice() else {
        return None;
    };
    if first.weight >= REQUIRED_LEAD * second.weight {
        first.agent_index
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vote_is_clear_only_for_a_message_that_is_like_one_agent_s_examples() {
        assert_eq!(winner(vec![vec![0.3, 0.2], vec![0.7]], 0.0), Some(1));
        assert_eq!(winner(vec![vec![0.65], vec![0.7]], 0.0), None);
        assert_eq!(winner(vec![vec![], vec![0.3; 500]], 0.0), None);
        assert_eq!(winner(vec![vec![0.0; 3], vec![0.3; 500]], 0.0), Some(1));
        assert_eq!(
            [0.8, 0.92].map(|cosine| winner(vec![vec![], vec![cosine]], 0.75)),
            [None, Some(1)]
        );
    }
}
