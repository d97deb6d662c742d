//! The values that an agent changes by JSON Patch: the app's state, and activities.

use std::mem;

use serde_json::Value;

use super::{json_patch, parts};
use crate::display::{PatchOp, Reducer, ValueEdit};
use crate::event::Event;
use crate::json::{Json, ValueExt};
use crate::remote::io::Effect;
use crate::remote::writer::Writer;

const FIELD: &str = "appState";

#[derive(Default)]
pub struct AppState {
    value: Value,
    /// The display has this value. Its first one may have come from the request's `body` instead.
    is_shown: bool,
    /// So has the host's copy for listeners, which follows only while someone listens.
    is_told: bool,
}

impl AppState {
    pub fn new(value: Value, is_shown: bool) -> Self {
        Self { value, is_shown, is_told: false }
    }

    pub fn replace(&mut self, snapshot: Option<&Value>, out: &mut Writer) {
        let Some(snapshot) = snapshot else { return skip(out) };
        let before = mem::replace(&mut self.value, snapshot.clone());
        let shown = if mem::replace(&mut self.is_shown, true) { &before } else { &Value::Null };
        out.reducer().set_state(FIELD, shown, snapshot);
        self.is_told = false;
        self.tell(&[], out);
    }

    pub fn patch(&mut self, patch: &Value, out: &mut Writer) {
        let Some(edits) = json_patch::apply(&mut self.value, patch) else { return skip(out) };
        match mem::replace(&mut self.is_shown, true) {
            true => out.reducer().edit_state(FIELD, &edits),
            false => out.reducer().edit_state(FIELD, &self.whole()),
        }
        self.tell(&edits, out);
    }

    fn tell(&mut self, edits: &[ValueEdit], out: &mut Writer) {
        let was_told = mem::replace(&mut self.is_told, out.is_heard());
        if self.is_told {
            let mut copy = Reducer::new(None);
            match was_told {
                true => copy.edit_state(FIELD, edits),
                false => copy.edit_state(FIELD, &self.whole()),
            }
            out.ask(Effect::AppState { patches: copy.take_patches() });
        }
    }

    fn whole(&self) -> [ValueEdit; 1] {
        [ValueEdit { op: PatchOp::Set, path: Vec::new(), value: self.value.clone() }]
    }
}

fn skip(out: &mut Writer) {
    out.notice("warning", "A change to the app's state did not apply, and was skipped.");
}

#[derive(Default)]
pub struct Activities(Vec<Activity>);

struct Activity {
    message_id: String,
    part_id: String,
    content: Value,
}

impl Activities {
    /// Those that a resumed message holds.
    pub fn of(message: &Value) -> Self {
        let parts = message["parts"].items().iter().enumerate();
        let activities = parts.filter(|(_, part)| part["type"] == "data-activity");
        let activities = activities.map(|(index, part)| Activity {
            message_id: part["id"].text().to_owned(),
            part_id: format!("stored-{index}"),
            content: part["data"]["content"].clone(),
        });
        Self(activities.collect())
    }

    pub fn apply(&mut self, event: &Value, out: &mut Writer) -> Option<()> {
        let id = event["messageId"].filled()?;
        let known = self.0.iter().rposition(|activity| activity.message_id == id);
        let part = |content| parts::activity(&id.into(), &event["activityType"], content);
        let activity = if let Some(patch) = event.get("patch") {
            let activity = &mut self.0[known?];
            let edits = json_patch::apply(&mut activity.content, patch)?;
            out.reducer().edit_part(&activity.part_id, &["data", "content"], &edits);
            activity
        } else if known.is_some() && event["replace"] == false {
            return None;
        } else {
            let part_id = known.map_or_else(|| id.to_owned(), |at| self.0.remove(at).part_id);
            out.reducer().put_part(&part_id, &part(&event["content"]));
            let content = event["content"].clone();
            self.0.push(Activity { message_id: id.to_owned(), part_id, content });
            self.0.last_mut()?
        };
        if out.is_heard() {
            let name = "activity".to_owned();
            let data = Json::of(&part(&activity.content)["data"]);
            out.tell(Event::Data { name, data, id: Some(id.into()), transient: None });
        }
        Some(())
    }
}
