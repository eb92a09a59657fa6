//! The agent dialog. It sends only the fields that were changed in it.

use leptos::prelude::*;
use serde_json::json;
use waypost_api::{Agent, CLASSIFY_ROUTE, DEFAULT_ROUTE, ModelKind, Route, Skill, ToolChoice};

use super::allowlist::{Allowlist, AllowlistField, Offer, Reach};
use super::examples::Examples;
use super::missions::MissionFields;
use crate::api::{self, Work};
use crate::browser::{self, path_of};
use crate::components::{Check, FieldProblem, FormDialog, SelectField, TextField};

const TOOLS: &[(Reach, &str, &str)] = &[
    (
        Reach::Everything,
        "Everything",
        "Every tool, also those that are added later. Only missions get those that write.",
    ),
    (
        Reach::Chosen,
        "Chosen",
        "Only these. To choose among several skills, it needs load_skill.",
    ),
    (Reach::Nothing, "None", "It answers from the chat alone."),
];
const SKILLS: &[(Reach, &str, &str)] = &[
    (
        Reach::Everything,
        "Everything",
        "Every skill, also those that are added later.",
    ),
    (
        Reach::Chosen,
        "Chosen",
        "Only these. A single one is part of every prompt.",
    ),
];

/// What an agent can be given.
#[derive(Clone, PartialEq)]
pub struct Offered {
    routes: Vec<Route>,
    tools: Vec<Offer>,
    writing: Vec<Offer>,
    skills: Vec<Offer>,
}

impl Offered {
    pub async fn read() -> api::Result<Self> {
        let tool = |tool: ToolChoice| {
            (
                tool.name,
                tool.description,
                tool.needs.map(|needs| format!("needs {needs}")),
            )
        };
        let skill = |skill: Skill| (skill.name, skill.description, None);
        Ok(Self {
            routes: api::list("/routes").await?,
            tools: api::list("/tools").await?.into_iter().map(tool).collect(),
            writing: api::list("/tools?writing=true")
                .await?
                .into_iter()
                .map(tool)
                .collect(),
            skills: api::list("/skills").await?.into_iter().map(skill).collect(),
        })
    }
}

#[component]
pub fn AgentDialog(saved: Option<Agent>, offered: Offered) -> impl IntoView {
    let Offered {
        routes,
        tools: mut all_tools,
        writing,
        skills: all_skills,
    } = offered;
    all_tools.extend(writing.iter().map(|(name, about, _)| {
        (
            name.clone(),
            about.clone(),
            Some("missions only".to_owned()),
        )
    }));
    let missions = MissionFields::new(saved.as_ref());
    let start = |field: fn(&Agent) -> &String, or: &str| {
        RwSignal::new(saved.as_ref().map_or(or, |agent| field(agent)).to_owned())
    };
    let (name, description) = (
        start(|agent| &agent.name, ""),
        start(|agent| &agent.description, ""),
    );
    let (overlay, route) = (
        start(|agent| &agent.prompt_overlay, ""),
        start(|agent| &agent.route, DEFAULT_ROUTE),
    );
    let title = saved.as_ref().map_or("Add an agent".to_owned(), |agent| {
        format!("Edit {}", agent.name)
    });
    let (work, close) = (Work::default(), || browser::leave_for("/agents"));

    let (tools, skills, use_tools, memory) = saved
        .clone()
        .map_or((Vec::new(), Vec::new(), true, false), |agent| {
            (agent.tools, agent.skills, agent.use_tools, agent.memory)
        });
    let (tools, skills) = (
        Allowlist::new("tools", tools, use_tools),
        Allowlist::new("skills", skills, true),
    );
    let memory = RwSignal::new(memory);
    let simple = RwSignal::new(
        saved
            .as_ref()
            .and_then(|agent| agent.simple_route.clone())
            .unwrap_or_default(),
    );
    let examples = Examples::new(
        saved
            .as_ref()
            .map(|agent| agent.examples.clone())
            .unwrap_or_default(),
    );
    let can_classify = routes
        .iter()
        .any(|route| route.name == CLASSIFY_ROUTE && route.enabled && !route.chain.is_empty());

    let fields = move || {
        missions.add_to(json!({
            "name": name.get(),
            "description": description.get(),
            "prompt_overlay": overlay.get(),
            "route": route.get(),
            "simple_route": Some(simple.get()).filter(|name| !name.is_empty()),
            "examples": examples.sent(),
            "tools": tools.sent()?,
            "use_tools": tools.reach.get() != Reach::Nothing,
            "skills": skills.sent()?,
            "memory": memory.get(),
        }))
    };
    let save = move || {
        let (saved, fields) = (saved.clone(), fields());
        async move {
            match saved {
                Some(saved) => {
                    api::patch(
                        &path_of("agents", &saved.name),
                        &api::changes(&saved, &fields?),
                    )
                    .await
                }
                None => api::post::<Agent>("/agents", &fields?).await.map(drop),
            }
        }
    };
    let offered = routes.into_iter().filter(|offered| {
        let is_idle = offered.system
            && offered.chain.is_empty()
            && ![route, simple]
                .iter()
                .any(|used| *used.read_untracked() == offered.name);
        offered.kind == ModelKind::Chat && !is_idle
    });
    let option = |route: Route| {
        let first = route.chain.first().map_or("empty", |entry| &entry.model);
        (
            route.name.clone(),
            format!(
                "{} ({first}{})",
                route.name,
                if route.chain.len() > 1 { ", …" } else { "" }
            ),
        )
    };
    let options: Vec<_> = offered.map(option).collect();
    let simple_options: Vec<_> = [(String::new(), "None: no triage".to_owned())]
        .into_iter()
        .chain(options.clone())
        .collect();
    let missions = missions.view(options.clone(), writing, work);
    let simple_hint = move || match can_classify || simple.read().is_empty() {
        true => "Answers, without tools, the messages that the classifier judges simple.",
        false => {
            "The route “classify” has no model. Unless the decision model triages, every message goes to the main route."
        }
    };
    view! {
        <FormDialog
            title
            close
            work
            save
            fields=&[
                "name",
                "description",
                "prompt_overlay",
                "route",
                "simple_route",
                "tools",
                "skills",
                "examples",
                "review_route",
                "budget_usd",
            ]
        >
            <TextField label="Name" name="name" value=name work />
            <TextField label="Description" name="description" value=description work>
                "What it is good for. The picker in a chat shows this, and Auto chooses by it."
            </TextField>
            <TextField label="Prompt overlay" name="prompt_overlay" value=overlay work rows=5>
                "Instructions that the model reads before every chat with this agent."
            </TextField>
            <SelectField label="Route" options value=route set=move |name| route.set(name)>
                <FieldProblem work name="route" />
            </SelectField>
            <SelectField label="Simple route" options=simple_options value=simple set=move |name| simple.set(name)>
                <FieldProblem work name="simple_route" />
                <p class="hint">{simple_hint}</p>
            </SelectField>
            <AllowlistField list=tools label="Tools" offers=all_tools choices=TOOLS work />
            <AllowlistField list=skills label="Skills" offers=all_skills choices=SKILLS work />
            <Check on=memory set=move |on| memory.set(on)>
                "Memory: note lasting facts that a person states, and recall them later"
            </Check>
            {examples.view(work)}
            {missions}
        </FormDialog>
    }
}
