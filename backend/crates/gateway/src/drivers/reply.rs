//! The pump that feeds a reply's events to its protocol's decoder.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use waypost_api::Part;
use waypost_runs::Step;

use super::content::{Content, Decoder, Failed};
use super::wire::{Event, Events};
use super::{Cause, Fault, Keys, Report, within};

pub struct Reply {
    events: Events,
    decoder: Box<dyn Decoder>,
    content: Content,
    keys: Keys,
}

impl Reply {
    pub fn new(events: Events, decoder: Box<dyn Decoder>, keys: Keys) -> Self {
        Self {
            events,
            decoder,
            content: Content::default(),
            keys,
        }
    }

    /// Waits for more content or for the finish reason; `None` is the end. The list is empty while a tool
    /// call is still coming in.
    pub async fn next(&mut self, report: &mut Report) -> Result<Option<Vec<Part>>, Fault> {
        while !self.content.ended {
            let before = (self.content.bytes, report.finish);
            match self.events.next().await.transpose()? {
                Some(Event::Error(body)) => return Err(Fault::reported(&body, &self.keys)),
                Some(Event::Data(data)) if data.trim() == "[DONE]" => self.content.ended = true,
                Some(Event::Data(data)) => self.feed(&data, report)?,
                Some(Event::Whole(body)) => {
                    self.feed(&body, report)?;
                    self.content.ended = true;
                }
                None if report.finish.is_none() && self.content.has_begun() => {
                    return Err(Fault::new(Cause::Closed));
                }
                None => self.content.ended = true,
            }
            if self.content.ended {
                self.content.close();
            }
            report.output_bytes = self.content.bytes;
            if self.content.bytes > 0 {
                let parts = self.content.take();
                if !parts.is_empty() || before != (self.content.bytes, report.finish) {
                    return Ok(Some(parts));
                }
            }
        }
        Ok(None)
    }

    /// What is left to show of a reply that broke off. Half a tool call is not.
    pub fn flush(&mut self) -> Vec<Part> {
        self.content.release_text();
        self.content.take()
    }

    pub async fn relay(
        mut self,
        first: Vec<Part>,
        step: &Step<'_>,
        report: &mut Report,
        idle: Duration,
    ) -> Result<(), Fault> {
        let mut next = Some(first);
        let relayed = async {
            while let Some(parts) = next {
                step.emit(parts).await;
                next = within(report.patience(idle)?, self.next(report)).await?;
            }
            Ok(())
        };
        let relayed = relayed.await;
        if relayed.is_err() {
            step.emit(self.flush()).await;
        }
        relayed
    }

    fn feed(&mut self, data: &str, report: &mut Report) -> Result<(), Fault> {
        let chunk: Value = serde_json::from_str(data).map_err(|_| Fault::new(Cause::Garbled))?;
        self.decoder
            .feed(&chunk, &mut self.content, report)
            .map_err(|Failed| Fault::reported(data, &self.keys))
    }
}
