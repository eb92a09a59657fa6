//! The examples' vote on a message, by the likeness of their vectors.

use waypost_api::EMBEDDING_ROUTE;
use waypost_gateway::Texts;
use waypost_knowledge::Vector;
use waypost_runs::{EarlyEnd, Run};

use super::Agents;
use super::examples::Example;

/// An example's weight is `exp(SHARPNESS × likeness)`.
const SHARPNESS: f32 = 12.0;
/// Of each agent, so that having many examples wins nothing.
const VOTERS: usize = 3;
/// The likeness of one more rival, who stands for no agent. It is higher while some agent has too few examples to speak
/// for itself, or else the only one that has any would win every message.
const NOBODY: (f32, f32) = (0.2, 0.34);
/// How many times the runner-up's vote settles it.
const LEAD: f32 = 4.0;
/// Of a text. The smallest embedding models take little more.
const EMBEDDED_BYTES: usize = 480;
const TEXTS_A_REQUEST: usize = 32;
/// Messages with nothing in common. Their cosine is near 0 with some models and above 0.7 with others, and likeness is
/// measured from there.
const STRANGERS: [&str; 6] = [
    "How deep do tulip bulbs go?",
    "Write a limerick about a sailor.",
    "My violin has a cracked bridge.",
    "Who won the battle of Hastings?",
    "Explain why the compiler rejects this loop.",
    "Is paracetamol safe for children?",
];

impl Agents {
    /// The winner among that many `agents`, if the vote is clear.
    pub(super) async fn vote(
        &self,
        run: &Run,
        agents: usize,
        examples: &[Example],
        message: &str,
    ) -> Result<Option<usize>, EarlyEnd> {
        let can_vote = !examples.is_empty() && !self.gateway.is_cooling_down(EMBEDDING_ROUTE);
        let Some(model) = self.gateway.embedding_model().filter(|_| can_vote) else {
            return Ok(None);
        };
        let asked = self
            .gateway
            .embed(
                run,
                Texts {
                    model: &model,
                    texts: &[opening(message)],
                    is_awaited: true,
                },
            )
            .await?;
        let Some(message) = asked.first().map(|vector| Vector::new(vector)) else {
            return Ok(None);
        };

        let texts = STRANGERS
            .map(str::to_owned)
            .into_iter()
            .chain(examples.iter().map(|example| example.text.clone()));
        let vectors = self.vectors(run, &model, texts.collect()).await?;
        let (strangers, known) = vectors.split_at(STRANGERS.len());
        let pairs = strangers
            .iter()
            .enumerate()
            .flat_map(|(at, one)| strangers[..at].iter().map(|other| one.cosine(other)));
        let pairs: Vec<_> = pairs.collect();
        let mut cosines = vec![Vec::new(); agents];
        examples
            .iter()
            .zip(known)
            .for_each(|(example, vector)| cosines[example.agent].push(vector.cosine(&message)));
        Ok(count(
            cosines,
            pairs.iter().sum::<f32>() / pairs.len() as f32,
        ))
    }

    /// One for each text. Each is paid for once.
    async fn vectors(
        &self,
        run: &Run,
        model: &str,
        texts: Vec<String>,
    ) -> Result<Vec<Vector>, EarlyEnd> {
        let stored = sqlx::query_scalar!(
            r#"SELECT vector AS "vector?" FROM unnest($2::text[]) WITH ORDINALITY AS wanted (text, place)
               LEFT JOIN example_vectors ON (model, digest) = ($1, md5(text)::uuid) ORDER BY place"#,
            model,
            &texts
        );
        let mut vectors = stored.fetch_all(&self.pool).await?;
        let lacking: Vec<_> = (0..texts.len())
            .filter(|at| vectors[*at].is_none())
            .collect();
        for places in lacking.chunks(TEXTS_A_REQUEST) {
            let sent: Vec<_> = places.iter().map(|at| opening(&texts[*at])).collect();
            let made = self
                .gateway
                .embed(
                    run,
                    Texts {
                        model,
                        texts: &sent,
                        is_awaited: false,
                    },
                )
                .await?;
            let made: Vec<_> = made
                .iter()
                .map(|vector| Vector::new(vector).stored())
                .collect();
            sqlx::query!(
                "INSERT INTO example_vectors SELECT $1, md5(text)::uuid, vector
                 FROM unnest($2::text[], $3::bytea[]) AS made (text, vector) ON CONFLICT DO NOTHING",
                model,
                &places.iter().map(|at| texts[*at].clone()).collect::<Vec<_>>(),
                &made
            )
            .execute(&self.pool)
            .await?;
            places
                .iter()
                .zip(made)
                .for_each(|(at, vector)| vectors[*at] = Some(vector));
        }
        if !lacking.is_empty() {
            sqlx::query!(
                "DELETE FROM example_vectors WHERE digest NOT IN (
                     SELECT md5(text)::uuid FROM (SELECT unnest(examples) FROM agents UNION SELECT text FROM corrections
                                                  UNION SELECT unnest($1::text[])) AS used (text))",
                &texts
            )
            .execute(&self.pool)
            .await?;
        }
        Ok(vectors
            .into_iter()
            .map(|stored| Vector::from_stored(&stored.unwrap_or_default()))
            .collect())
    }
}

fn opening(text: &str) -> &str {
    let text = text.trim();
    &text[..text.floor_char_boundary(EMBEDDED_BYTES)]
}

/// From the cosines of each agent's examples, and that of strangers.
fn count(cosines: Vec<Vec<f32>>, strangers: f32) -> Option<usize> {
    // A model that cannot tell the strangers apart gives nothing to measure from.
    let zero = if strangers < 0.95 { strangers } else { 0.0 };
    let nobody = if cosines.iter().all(|own| own.len() >= VOTERS) {
        NOBODY.0
    } else {
        NOBODY.1
    };
    let votes = cosines.into_iter().enumerate().map(|(agent, mut own)| {
        own.sort_by(|a, b| b.total_cmp(a));
        (
            own.iter()
                .take(VOTERS)
                .map(|cosine| (SHARPNESS * (cosine - zero) / (1.0 - zero)).exp())
                .sum(),
            Some(agent),
        )
    });
    let mut votes: Vec<(f32, _)> = votes.chain([((SHARPNESS * nobody).exp(), None)]).collect();
    votes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [(first, winner), (second, _), ..] = votes[..] else {
        return None;
    };
    winner.filter(|_| first >= LEAD * second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vote_is_clear_only_for_a_message_that_is_like_one_agent_s_examples() {
        assert_eq!(count(vec![vec![0.3, 0.2], vec![0.7]], 0.0), Some(1));
        assert_eq!(count(vec![vec![0.65], vec![0.7]], 0.0), None);
        assert_eq!(count(vec![vec![], vec![0.3; 500]], 0.0), None);
        assert_eq!(count(vec![vec![0.0; 3], vec![0.3; 500]], 0.0), Some(1));
        assert_eq!(
            [0.8, 0.92].map(|cosine| count(vec![vec![], vec![cosine]], 0.75)),
            [None, Some(1)]
        );
    }
}
