//! Output items for what the provider does by itself: searching, running code, drawing.

use serde_json::Value;

use crate::dialect::reading::{arguments, file, push_source};
use crate::dialect::{Chunk, Slot};
use crate::json::ValueExt;

pub fn announce<'a>(index: u32, item: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let name = item["name"].filled().unwrap_or(item["type"].text().trim_end_matches("_call"));
    let id = item["call_id"].or(&item["id"]).text();
    chunks.push(Chunk::Call { index, id: id.into(), name: name.into(), by_provider: true });
}

pub fn finish_call<'a>(index: u32, item: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let slot = Slot::call(index);
    let kind = item["type"].text();
    let input = match item["arguments"].or(&item["action"]) {
        Value::Null => {
            let input = object! {
                "code": item["code"].clone(),
                "queries": item["queries"].clone(),
                "prompt": item["revised_prompt"].clone(),
                "input": item["input"].clone(),
            };
            input.to_text().into()
        }
        given => arguments(given),
    };
    chunks.push(Chunk::Whole(slot, input));

    let image = item["result"].filled().filter(|_| kind == "image_generation_call");
    // An item with a `call_id` is valid only beside its output, which may be the client's to give.
    let is_self_contained = item["call_id"].filled().is_none();
    if is_self_contained && kind != "image_generation_call" {
        chunks.push(Chunk::Memo(slot, "item", item.clone()));
    }
    chunks.push(Chunk::Close(slot));

    // xAI reports its searches of X as custom calls.
    if is_self_contained && kind != "tool_search_call" || item["name"].text().starts_with("x_") {
        let is_error = item["status"] == "failed" || !item["error"].is_null();
        let output = item["error"].or(&item["output"]).or(&item["outputs"]).or(&item["results"]);
        let output = output.or(&object! { "status": item["status"].clone() }).clone();
        chunks.push(Chunk::ProviderResult {
            id: item["call_id"].or(&item["id"]).text().into(),
            output,
            is_error,
        });
    }
    for source in item["action"]["sources"].items() {
        push_source(&source["url"], &source["title"], &Value::Null, chunks);
    }
    if let Some(image) = image {
        let media_type = format!("image/{}", item["output_format"].filled().unwrap_or("png"));
        // The file stands for the item, so that the picture is stored once.
        let item = object! { "type": kind, "id": item["id"].clone(), "status": "completed" };
        chunks.push(file(media_type.into(), image, object! { "item": item }));
    }
}

/// An item that is no message, reasoning or call: an output, a tool listing, a compaction.
pub fn finish_other<'a>(item: &'a Value, chunks: &mut Vec<Chunk<'a>>) {
    let kind = item["type"].text();
    if kind.ends_with("_output") {
        let output = item["output"].or(&item["tools"]).clone();
        let id = item["call_id"].text().into();
        chunks.push(Chunk::ProviderResult { id, output, is_error: item["status"] == "failed" });
    }
    if matches!(kind, "compaction" | "mcp_list_tools" | "tool_search_output")
        && item["call_id"].filled().is_none()
    {
        chunks.push(Chunk::Opaque(object! { "item": item.clone() }));
    }
}
