//! Prints the table of models as TypeScript, for the strict mock.

use millrace::dialect::models::TABLE;

fn main() -> serde_json::Result<()> {
    println!("// Generated from the Rust table. Do not edit.\n");
    println!("export const table = {} as const;", serde_json::to_string(TABLE)?);
    Ok(())
}
