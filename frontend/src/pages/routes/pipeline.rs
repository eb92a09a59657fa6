//! A route's chain as cards that are added, removed, and moved by mouse, touch or keyboard.

use icondata_lu::{LuGripVertical, LuPlus, LuX};
use leptos::prelude::*;
use leptos::{ev, html};
use serde_json::json;
use wasm_bindgen::JsCast;
use waypost_api::{Entry, Provider, Route};
use web_sys::{Element, HtmlElement};

use crate::api::{self, Work};
use crate::browser::path_of;
use crate::components::{Choice, FormProblem, Icon, IconButton, Picker, UsedBy};
use crate::pages::price_text;

type Point = (f64, f64);

#[derive(Clone)]
struct Drag {
    from: usize,
    grabbed_at: Point,
    pointer: Point,
    /// The centre of each place in the chain when the drag began.
    places: Vec<Point>,
}

impl Drag {
    fn centre(&self) -> Point {
        let (x, y) = self.places[self.from];
        (x + self.pointer.0 - self.grabbed_at.0, y + self.pointer.1 - self.grabbed_at.1)
    }

    fn to(&self) -> usize {
        let (x, y) = self.centre();
        let distance = |at: &usize| (self.places[*at].0 - x).hypot(self.places[*at].1 - y);
        (0..self.places.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(self.from)
    }

    /// How far a card is drawn from its place: the dragged one follows the pointer, and the others make room.
    fn shift(&self, at: usize) -> Option<Point> {
        let (x, y) = match self.to() {
            _ if at == self.from => self.centre(),
            to if (self.from..=to).contains(&at) => self.places[at - 1],
            to if (to..self.from).contains(&at) => self.places[at + 1],
            _ => return None,
        };
        Some((x - self.places[at].0, y - self.places[at].1))
    }
}

#[derive(Clone, Copy)]
struct Editor {
    route: Memo<Route>,
    /// Ahead of the route's own while a save is under way.
    chain: RwSignal<Vec<Entry>>,
    work: Work,
    /// The chain before the last change.
    before: RwSignal<Option<Vec<Entry>>>,
    drag: RwSignal<Option<Drag>>,
    list: NodeRef<html::Ol>,
}

impl Editor {
    /// One request at a time, and another after it if the chain has changed meanwhile, so the last order stands.
    fn change(self, edit: impl FnOnce(&mut Vec<Entry>)) {
        self.before.set(Some(self.chain.get_untracked()));
        self.chain.update(edit);
        let (path, chain) = (path_of("routes", &self.route.read_untracked().name), ArcRwSignal::from(self.chain));
        self.work.run(async move {
            loop {
                let sent = chain.get_untracked();
                if let Err(problem) = api::patch(&path, &json!({ "chain": sent })).await {
                    chain.set(self.route.try_get_untracked().map(|route| route.chain).unwrap_or_default());
                    self.before.try_set(None);
                    return Err(problem);
                }
                if *chain.read_untracked() == sent {
                    return Ok(());
                }
            }
        });
    }

    fn reorder(self, from: usize, to: usize) {
        if from != to && from.max(to) < self.chain.read_untracked().len() {
            self.change(|chain| {
                let entry = chain.remove(from);
                chain.insert(to, entry);
            });
        }
    }

    fn places(self) -> Option<Vec<Point>> {
        let cards = self.list.get_untracked()?.children();
        let centre = |at| {
            let card = cards.item(u32::try_from(at).ok()?)?.get_bounding_client_rect();
            Some((card.x() + card.width() / 2.0, card.y() + card.height() / 2.0))
        };
        (0..self.chain.read_untracked().len()).map(centre).collect()
    }
}

#[component]
pub fn Pipeline(route: Memo<Route>, providers: Memo<Vec<Provider>>) -> impl IntoView {
    let (chain, work, before) = (RwSignal::new(route.get_untracked().chain), Work::default(), RwSignal::new(None));
    let editor = Editor { route, chain, work, before, drag: RwSignal::new(None), list: NodeRef::new() };
    let take_stored = move |stored: &Vec<Entry>, _: Option<&_>, _| {
        if !work.busy.get_untracked() {
            chain.set(stored.clone());
        }
    };
    Effect::watch(move || route.get().chain, take_stored, false);

    let undo = move |_| before.get_untracked().into_iter().for_each(|old| editor.change(|chain| *chain = old));
    let choices = Signal::derive(move || {
        let mut choices = Vec::new();
        for provider in providers.read().iter() {
            for model in provider.models.iter().filter(|model| model.kind == route.read().kind) {
                let value = Entry { provider: provider.name.clone(), model: model.id.clone() };
                let (group, label, detail) = (provider.name.clone(), model.id.clone(), price_text(model));
                choices.push(Choice { value, group, label, detail, chosen: false });
            }
        }
        choices.retain(|choice| !chain.read().contains(&choice.value));
        choices
    });
    view! {
        <ol class="pipeline" node_ref=editor.list>
            <For
                each=move || chain.get()
                key=Entry::clone
                children=move |entry| view! { <Card entry editor providers /> }
            />
            <li class="add">
                <Picker label="Add a model" choices pick=move |entry| editor.change(|chain| chain.push(entry))>
                    <Icon icon=LuPlus />
                    "Add a model"
                </Picker>
            </li>
        </ol>
        <FormProblem work />
        <div class="card-foot">
            <UsedBy collection="agents" names=Signal::derive(move || route.get().used_by) />
            <p class="hint" role="status">
                <Show when=move || {
                    before.read().is_some()
                }>
                    {move || if work.busy.get() { "Saving… " } else { "Saved " }}
                    <button type="button" class="link" on:click=undo>
                        "Undo"
                    </button>
                </Show>
            </p>
        </div>
    }
}

#[component]
fn Card(entry: Entry, editor: Editor, providers: Memo<Vec<Provider>>) -> impl IntoView {
    let Entry { provider, model } = entry.clone();
    let entry = StoredValue::new(entry);
    let at =
        Memo::new(move |_| editor.chain.read().iter().position(|other| *other == *entry.read_value()).unwrap_or(0));
    let known = Memo::new(move |_| {
        let (providers, entry) = (providers.read(), entry.read_value());
        let provider = providers.iter().find(|provider| provider.name == entry.provider)?;
        Some((provider.enabled, price_text(provider.model(&entry.model)?)))
    });
    let point = |event: &ev::PointerEvent| (f64::from(event.client_x()), f64::from(event.client_y()));
    let grab = move |event: ev::PointerEvent| {
        let target = event_target::<Element>(&event);
        let is_in = |selector| target.closest(selector).is_ok_and(|found| found.is_some());
        // A finger drags by the grip only, so that the page can still be scrolled.
        let drags = is_in(".grip") || (event.pointer_type() == "mouse" && !is_in("button"));
        if let Some(places) = editor.places().filter(|_| drags && event.button() == 0) {
            let _ = target.set_pointer_capture(event.pointer_id());
            editor.drag.set(Some(Drag {
                from: at.get_untracked(),
                grabbed_at: point(&event),
                pointer: point(&event),
                places,
            }));
        }
    };
    let follow = move |event: ev::PointerEvent| {
        editor.drag.maybe_update(|drag| drag.as_mut().map(|drag| drag.pointer = point(&event)).is_some());
    };
    let release = move |_| {
        if let Some(drag) = editor.drag.try_update(Option::take).flatten() {
            editor.reorder(drag.from, drag.to());
        }
    };
    let grip = NodeRef::<html::Button>::new();
    let on_key = move |event: ev::KeyboardEvent| {
        let from = at.get_untracked();
        match event.key().as_str() {
            "ArrowLeft" | "ArrowUp" => editor.reorder(from, from.saturating_sub(1)),
            "ArrowRight" | "ArrowDown" => editor.reorder(from, from + 1),
            _ => return,
        }
        event.prevent_default();
        // An element loses the focus when it is moved.
        request_animation_frame(move || _ = grip.try_get_untracked().flatten().map(|grip| grip.focus()));
    };
    // The next card slides under the pointer, and must not take the second half of a double click.
    let on_remove = move |event: ev::MouseEvent| {
        if event.detail() <= 1 {
            let add = editor.list.get_untracked().and_then(|list| list.query_selector(".add button").ok()?);
            let _ = add.map(|add| add.unchecked_into::<HtmlElement>().focus());
            editor.change(|chain| chain.retain(|other| *other != *entry.read_value()));
        }
    };
    let shift =
        move || editor.drag.read().as_ref().and_then(|drag| drag.shift(at.get())).map(|(x, y)| format!("{x}px {y}px"));
    let name = format!("{model} via {provider}");
    let remove = format!("Remove {name}");
    view! {
        <li
            class="entry"
            class:dragged=move || editor.drag.read().as_ref().is_some_and(|drag| drag.from == at.get())
            style:translate=shift
            on:pointerdown=grab
            on:pointermove=follow
            on:pointerup=release
            on:pointercancel=move |_| editor.drag.set(None)
        >
            <button
                type="button"
                class="icon-button grip"
                node_ref=grip
                aria-label=move || format!("Move {name}, now number {}", at.get() + 1)
                title="Drag, or use the arrow keys"
                on:keydown=on_key
            >
                <Icon icon=LuGripVertical />
            </button>
            <div>
                <span class="muted">{move || at.get() + 1}" · "{provider}</span>
                <strong title=model.clone()>{model.clone()}</strong>
                {move || {
                    known
                        .get()
                        .map(|(enabled, price)| match enabled {
                            true => view! { <span class="muted">{price}</span> },
                            false => view! { <span class="warning">{"Skipped: provider disabled".to_owned()}</span> },
                        })
                }}
            </div>
            <IconButton icon=LuX label=remove on:click=on_remove />
        </li>
    }
}
