//! Prints the TypeScript declarations of everything that crosses the boundary.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};

use millrace::{agent, dialect, display, event, limits, message, remote};
use ts_rs::{Config, TS, TypeVisitor};

struct Declarations {
    config: Config,
    seen: HashSet<TypeId>,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if !self.seen.insert(TypeId::of::<T>()) {
            return;
        }
        if T::output_path().is_some() {
            let text = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&self.config));
            self.by_name.insert(T::ident(&self.config), text);
        }
        T::visit_dependencies(self);
        T::visit_generics(self);
    }
}

fn main() {
    let config = Config::new().with_large_int("number");
    let mut all = Declarations { config, seen: HashSet::new(), by_name: BTreeMap::new() };
    all.visit::<(agent::Config, agent::Input, agent::Effect)>();
    all.visit::<(agent::OfferedFile, agent::FileCause, agent::TaskFacts, dialect::Access)>();
    all.visit::<(agent::BudgetedTurn, agent::Membership)>();
    all.visit::<(remote::Input, remote::Effect)>();
    all.visit::<(display::Patch, event::Todo, limits::Limits)>();
    all.visit::<(message::ContentPart, message::MessageStatus, message::IncompleteReason)>();

    println!("// Generated from the Rust types. Do not edit.\n");
    println!(
        "export type JsonValue = null | boolean | number | string | readonly JsonValue[] | JsonObject;"
    );
    println!("export type JsonObject = {{ [key: string]: JsonValue | undefined }};\n");
    println!("export const version = {:?};\n", env!("CARGO_PKG_VERSION"));
    for declaration in all.by_name.values() {
        println!("{declaration}\n");
    }
}
