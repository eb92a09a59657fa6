//! The kill switch, which stops every run and refuses new ones.

use waypost_api::KillSwitch;

use super::{Reply, Topic, Topics, request};

pub fn get() -> Reply<KillSwitch> {
    request::read(Topic::KillSwitch, "/kill-switch")
}

pub fn engage() -> Reply<()> {
    set(&KillSwitch {
        engaged: true,
        ..KillSwitch::default()
    })
}

pub fn release() -> Reply<()> {
    set(&KillSwitch::default())
}

/// Refreshes everything, because chats, missions, evals and indexing all stop or go on.
fn set(switch: &KillSwitch) -> Reply<()> {
    request::put("/kill-switch").json(switch).write(Topics::ALL)
}
