//! The state of one route's editor: its chain, its try order, and a drag in progress.

use leptos::html;
use leptos::prelude::*;
use serde_json::{Value, json};
use waypost_api::{Entry, Resolved, Route, SEEN_FIELD, Strategy};

use crate::api::{self, Work};
use crate::browser::path_of;

pub type Point = (f64, f64);

#[derive(Clone)]
pub struct Drag {
    pub from: usize,
    pub grabbed_at: Point,
    pub pointer: Point,
    /// The centre of each place in the chain when the drag began.
    pub places: Vec<Point>,
}

impl Drag {
    fn centre(&self) -> Point {
        let (x, y) = self.places[self.from];
        (
            x + self.pointer.0 - self.grabbed_at.0,
            y + self.pointer.1 - self.grabbed_at.1,
        )
    }

    pub fn to(&self) -> usize {
        let (x, y) = self.centre();
        let distance = |at: &usize| (self.places[*at].0 - x).hypot(self.places[*at].1 - y);
        (0..self.places.len())
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .unwrap_or(self.from)
    }

    /// How far a card is drawn from its place: the dragged one follows the pointer, and the others make room.
    pub fn shift(&self, at: usize) -> Option<Point> {
        let (x, y) = match self.to() {
            _ if at == self.from => self.centre(),
            to if (self.from..=to).contains(&at) => self.places[at - 1],
            to if (to..self.from).contains(&at) => self.places[at + 1],
            _ => return None,
        };
        Some((x - self.places[at].0, y - self.places[at].1))
    }
}

/// What the last change replaced.
#[derive(Clone)]
pub enum Undo {
    Chain(Vec<Entry>),
    /// Fields of the route, such as its strategy, as they were before and after.
    Settings {
        before: Value,
        after: Value,
    },
}

#[derive(Clone, Copy)]
pub struct Editor {
    pub route: Memo<Route>,
    /// Ahead of the route's own while a save is under way.
    pub chain: RwSignal<Vec<Entry>>,
    /// The chain that the server is known to have.
    stored_chain: StoredValue<Vec<Entry>>,
    /// Saves the chain.
    pub work: Work,
    /// Saves the strategy and the retries.
    pub settings_work: Work,
    pub undo: RwSignal<Option<Undo>>,
    pub drag: RwSignal<Option<Drag>>,
    /// The route's own, or one that is being previewed.
    pub strategy: RwSignal<Strategy>,
    /// The try order, with the strategy that it is for.
    pub resolved: Memo<(Strategy, Vec<Resolved>)>,
    /// Written order on an ordered route, and try order on a scored one.
    pub shown: Memo<Vec<Entry>>,
    pub list: NodeRef<html::Ol>,
}

impl Editor {
    pub fn new(route: Memo<Route>) -> Self {
        let Route {
            name,
            chain,
            strategy,
            ..
        } = route.get_untracked();
        let stored_chain = StoredValue::new(chain.clone());
        let chain = RwSignal::new(chain);
        let strategy = RwSignal::new(strategy);
        let work = Work::default();
        let undo = RwSignal::new(None);
        let drag = RwSignal::new(None);
        let take_stored = move |stored: &Vec<Entry>, _: Option<&_>, _| {
            if work.busy.get_untracked() || *stored_chain.read_value() == *stored {
                return;
            }
            // Someone else has changed the chain. An undo would overwrite that, and a drag's places no longer hold.
            undo.set(None);
            drag.set(None);
            stored_chain.set_value(stored.clone());
            chain.set(stored.clone());
        };
        Effect::watch(move || route.get().chain, take_stored, false);
        let stored_strategy = Memo::new(move |_| route.read().strategy);
        Effect::new(move || strategy.set(stored_strategy.get()));

        let read = api::resource(move || {
            let (strategy, path) = (strategy.get(), path_of("routes", &name));
            async move {
                Ok((
                    strategy,
                    api::list(&format!("{path}/resolve?strategy={strategy}")).await?,
                ))
            }
        });
        api::keep_fresh(move || read.refetch());
        let resolved = Memo::new(move |before: Option<&(Strategy, Vec<Resolved>)>| {
            read.get()
                .and_then(Result::ok)
                .or_else(|| before.cloned())
                .unwrap_or_default()
        });
        let shown = Memo::new(move |_| {
            let ((strategy, order), mut shown) = (resolved.get(), chain.get());
            if strategy != Strategy::Ordered {
                shown.sort_by_key(|entry| {
                    order
                        .iter()
                        .position(|resolved| resolved.is(entry))
                        .unwrap_or(usize::MAX)
                });
            }
            shown
        });
        let settings_work = Work::default();
        Self {
            route,
            chain,
            stored_chain,
            work,
            settings_work,
            undo,
            drag,
            strategy,
            resolved,
            shown,
            list: NodeRef::new(),
        }
    }

    pub fn path(self) -> String {
        path_of("routes", &self.route.read_untracked().name)
    }

    pub fn is_ordered(self) -> bool {
        self.strategy.get() == Strategy::Ordered && self.resolved.read().0 == Strategy::Ordered
    }

    /// One request at a time, and another after it if the chain has changed meanwhile, so the last order stands.
    pub fn change(self, edit: impl FnOnce(&mut Vec<Entry>)) {
        self.undo.set(Some(Undo::Chain(self.chain.get_untracked())));
        self.chain.update(edit);
        let path = self.path();
        let chain = ArcRwSignal::from(self.chain);
        let mut stored = self.stored_chain.get_value();
        self.work.run(async move {
            let mut outcome = Ok(());
            while outcome.is_ok() && *chain.read_untracked() != stored {
                let sent = chain.get_untracked();
                outcome = api::patch(
                    &path,
                    &json!({ "chain": sent, SEEN_FIELD: { "chain": stored } }),
                )
                .await;
                stored = if outcome.is_ok() {
                    sent
                } else {
                    api::get(&path).await.map_or(stored, |now: Route| now.chain)
                };
            }
            if outcome.is_err() {
                self.undo.try_set(None);
                self.drag.try_set(None);
                chain.set(stored.clone());
            }
            self.stored_chain.try_set_value(stored);
            outcome
        });
    }

    /// Saves fields of the route other than its chain.
    pub fn change_settings(self, fields: Value) {
        self.save_settings(json!(self.route.get_untracked()), fields);
    }

    fn save_settings(self, stored: Value, fields: Value) {
        let path = self.path();
        let changes = api::changes(&stored, &fields);
        self.undo.set(None);
        self.settings_work.run(async move {
            api::patch(&path, &changes).await?;
            self.undo.try_set(Some(Undo::Settings {
                before: changes[SEEN_FIELD].clone(),
                after: fields,
            }));
            Ok(())
        });
    }

    pub fn undo_last_change(self) {
        match self.undo.get_untracked() {
            Some(Undo::Chain(before)) => self.change(|chain| *chain = before),
            Some(Undo::Settings { before, after }) => self.save_settings(after, before),
            None => {}
        }
    }

    pub fn reorder(self, from: usize, to: usize) {
        if from != to && from.max(to) < self.chain.read_untracked().len() {
            self.change(|chain| {
                let entry = chain.remove(from);
                chain.insert(to, entry);
            });
        }
    }

    pub fn places(self) -> Option<Vec<Point>> {
        let cards = self.list.get_untracked()?.children();
        let centre = |at| {
            let card = cards
                .item(u32::try_from(at).ok()?)?
                .get_bounding_client_rect();
            Some((
                card.x() + card.width() / 2.0,
                card.y() + card.height() / 2.0,
            ))
        };
        (0..self.chain.read_untracked().len()).map(centre).collect()
    }
}
