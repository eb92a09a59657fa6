//! The skills: written here, or imported from a `SKILL.md`, its folder or a zip of that.

use std::collections::BTreeMap;

use icondata_lu::{LuScrollText, LuX};
use leptos::prelude::*;
use waypost_api::{Agent, ImportedSkill, SKILL_FILE, Skill};
use waypost_frontend_logic::text::{listed_by, quoted};
use web_sys::File;

use crate::api::{self, Work};
use crate::browser::{self, counted};
use crate::components::{
    AddLink, Check, Empty, FileButton, FormDialog, FormProblem, IconButton, Takes, TextField,
    UsedBy, addressed_dialog, each, edit_and_delete, loaded, path_of_file,
};

#[derive(Clone, PartialEq)]
struct SkillData {
    skills: Vec<Skill>,
    agents: Vec<Agent>,
}

#[component]
pub fn SkillCard() -> impl IntoView {
    let data = api::resource(|| async {
        Ok(SkillData {
            skills: api::skills::list().await?,
            agents: api::agents::list().await?,
        })
    });
    let work = Work::default();
    let outcome = RwSignal::new(None);
    let import = move |files: Vec<File>| {
        outcome.set(None);
        work.run(async move {
            let ImportedSkill { skill, left_out } = import(files).await?;
            let left_out = if left_out.is_empty() {
                String::new()
            } else {
                format!(" Left out: {}.", quoted(&left_out))
            };
            outcome.try_set(Some(format!("Imported “{}”.{left_out}", skill.name)));
            Ok(())
        });
    };
    let list = |data: Memo<SkillData>| {
        let row = move |skill: Memo<Skill>| {
            let name = skill.get().name;
            let agents = Memo::new(move |_| {
                let listing = data
                    .get()
                    .agents
                    .into_iter()
                    .filter(|agent| agent.skills.contains(&skill.read().name));
                listing.map(|agent| agent.name).collect::<Vec<_>>()
            });
            let citations = move || {
                let cites_sources = skill.read().cites_sources;
                cites_sources.then(|| view! { <span class="badge">"checked citations"</span> })
            };
            let consequence = move || listed_by(&agents.get_untracked());
            let files = move || {
                Some(skill.read().files.len())
                    .filter(|count| *count > 0)
                    .map(|count| counted(count, "file"))
            };
            view! {
                <li>
                    <div>
                        <p class="row wrap">
                            <strong>{name.clone()}</strong>
                            {citations}
                            <span class="hint">{files}</span>
                        </p>
                        <p class="hint">{move || skill.get().description}</p>
                        <UsedBy collection="agents" names=agents />
                    </div>
                    <div class="actions">
                        {edit_and_delete("tools/skills", &name, api::skills::delete, consequence)}
                    </div>
                </li>
            }
        };
        let empty = || {
            view! {
                <Empty
                    icon=LuScrollText
                    title="No skills"
                    text="Write one, or import a SKILL.md."
                />
            }
        };
        let find = move |name: &str| {
            data.get()
                .skills
                .into_iter()
                .find(|skill| skill.name == name)
        };
        view! {
            {addressed_dialog(find, |saved| view! { <SkillDialog saved /> })}
            <Show when=move || !data.read().skills.is_empty() fallback=empty>
                <ul class="rows">
                    {each(move || data.get().skills, |skill| skill.name.clone(), row)}
                </ul>
            </Show>
        }
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Skills"</h2>
                    <p class="muted">
                        "Instructions that an agent loads when it needs them. It follows them, so \
                         read one before you import it."
                    </p>
                </div>
                <div class="actions wrap">
                    <FileButton
                        label="Import a file"
                        chosen=import
                        takes=Takes::One
                        accept=".md,.zip,.skill"
                        busy=work.busy
                    >
                        "Import a file"
                    </FileButton>
                    <FileButton label="Import a folder" chosen=import takes=Takes::Folder>
                        "Import a folder"
                    </FileButton>
                    <AddLink path="/tools/skills?new">"Add a skill"</AddLink>
                </div>
            </header>
            <FormProblem work />
            {move || {
                outcome.get().map(|text| view! { <p class="success" role="status">{text}</p> })
            }}
            {loaded(data, list)}
        </section>
    }
}

/// Imports a skill. One file is sent as it is, and a folder as a form with each file under its
/// path.
async fn import(mut files: Vec<File>) -> api::Result<ImportedSkill> {
    if let Some(only) = files.pop_if(|last| path_of_file(last) == last.name()) {
        return api::skills::import_file(only).await;
    }
    let form = web_sys::FormData::new()
        .map_err(|_| api::problem(None, format!("Import the folder's {SKILL_FILE}, or a zip.")))?;
    for file in files
        .iter()
        .filter(|file| !path_of_file(file).contains("/.git/"))
    {
        let _ = form.append_with_blob_and_filename("file", file, &path_of_file(file));
    }
    api::skills::import_folder(form).await
}

#[component]
fn SkillDialog(saved: Option<Skill>) -> impl IntoView {
    let title = saved.as_ref().map_or("Add a skill".to_owned(), |skill| {
        format!("Edit {}", skill.name)
    });
    let start = saved.clone().unwrap_or_default();
    let work = Work::default();
    let name = RwSignal::new(start.name);
    let description = RwSignal::new(start.description);
    let body = RwSignal::new(start.body);
    let files = RwSignal::<BTreeMap<_, _>>::new(start.files);
    let cites = RwSignal::new(start.cites_sources);
    let save = move || {
        let skill = Skill {
            name: name.get(),
            description: description.get(),
            body: body.get(),
            files: files.get(),
            cites_sources: cites.get(),
        };
        match &saved {
            Some(saved) => api::skills::update(saved, &skill),
            None => api::skills::create(&skill),
        }
    };
    let file = move |path: String| {
        let text = files.read_untracked().get(&path).cloned();
        let path = StoredValue::new(path);
        view! {
            <div class="row file">
                <details>
                    <summary class="mono">{path.get_value()}</summary>
                    <textarea
                        class="mono"
                        rows="8"
                        aria-label=path.get_value()
                        prop:value=text
                        on:input=move |event| {
                            _ = files.write().insert(path.get_value(), event_target_value(&event))
                        }
                    ></textarea>
                </details>
                <IconButton
                    icon=LuX
                    label=format!("Remove {}", path.read_value())
                    press=move |_| _ = files.write().remove(&path.get_value())
                />
            </div>
        }
    };
    view! {
        <FormDialog
            title
            close=|| browser::navigate_replacing("/tools/skills")
            work
            save
            fields=&["name", "description", "body"]
        >
            <TextField label="Name" name="name" value=name work placeholder="meeting-notes" />
            <TextField label="Description" name="description" value=description work rows=2>
                "What it does, and when to use it. The model decides by this line alone."
            </TextField>
            <TextField label="Instructions" name="body" value=body work rows=12 />
            <Check on=cites set=move |on| cites.set(on)>
                "Answers must end with “## Sources”, which Waypost checks"
            </Check>
            <For
                each={move || files.read().keys().cloned().collect::<Vec<_>>()}
                key=String::clone
                children=file
            />
        </FormDialog>
    }
}
