//! Answers the two calls that `wasm-pack build --target web` makes of `wasm-bindgen`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use pico_args::Arguments;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let mut args = Arguments::from_env();
    if args.contains("--version") {
        println!("wasm-bindgen {}", wasm_bindgen_shared::version());
        return Ok(());
    }
    let folder: PathBuf = args.value_from_str("--out-dir")?;
    let target: String = args.value_from_str("--target")?;
    ensure!(target == "web", "only `--target web` is supported, not `{target}`");

    let mut bindgen = Bindgen::new();
    bindgen
        .web(true)?
        .out_name(&args.value_from_str::<_, String>("--out-name")?)
        .typescript(args.contains("--typescript"))
        .omit_default_module_path(args.contains("--omit-default-module-path"))
        .input_path(args.free_from_str::<PathBuf>()?);
    let others = args.finish();
    ensure!(others.is_empty(), "{others:?} needs the whole of wasm-bindgen-cli");
    bindgen.generate(folder)
}
