//! A file goes in its dialect's form, or as a note.

use serde_json::{Value, json};

use super::history::{assistant, body, call};
use crate::wire::{DIALECTS, user};

fn file(media_type: &str, name: &str) -> Value {
    let url = format!("data:{media_type};base64,QUJD");
    json!({ "type": "file", "mediaType": media_type, "filename": name, "url": url })
}

fn sent(dialect: &str, changes: Value, files: &[Value]) -> Value {
    let body = body(dialect, changes, &[json!({ "id": "u", "role": "user", "parts": files })]);
    let places = ["/messages/0/content", "/input/0/content", "/contents/0/parts"];
    places.into_iter().find_map(|place| body.pointer(place)).unwrap().clone()
}

#[test]
fn images_and_pdfs_have_each_dialects_own_form() {
    let files = [file("image/png", "a.png"), file("application/pdf", "b.pdf")];
    let (png, pdf) = (&files[0]["url"], &files[1]["url"]);
    let base64 = |kind| json!({ "type": "base64", "media_type": kind, "data": "QUJD" });
    let expected = [
        json!([
            { "type": "image_url", "image_url": { "url": png } },
            { "type": "file", "file": { "filename": "b.pdf", "file_data": pdf } },
        ]),
        json!([
            { "type": "input_image", "image_url": png, "detail": "auto" },
            { "type": "input_file", "filename": "b.pdf", "file_data": pdf },
        ]),
        json!([
            { "type": "image", "source": base64("image/png") },
            { "type": "document", "source": base64("application/pdf"), "title": "b.pdf" },
        ]),
        json!([
            { "inlineData": { "mimeType": "image/png", "data": "QUJD" } },
            { "inlineData": { "mimeType": "application/pdf", "data": "QUJD" } },
        ]),
        json!([
            { "image": { "format": "png", "source": { "bytes": "QUJD" } } },
            { "document": { "format": "pdf", "name": "b", "source": { "bytes": "QUJD" } } },
            { "text": "See the attached document." },
        ]),
    ];
    for (dialect, expected) in DIALECTS.into_iter().zip(expected) {
        assert_eq!(sent(dialect, json!({}), &files), expected, "{dialect}");
    }
    let mistral = sent("openai-chat", json!({ "model": "mistral-small" }), &files);
    assert_eq!(mistral[1], json!({ "type": "document_url", "document_url": pdf }));
}

#[test]
fn a_file_that_cannot_be_taken_is_named_in_a_note() {
    let mut local = file("image/png", "odd");
    local["url"] = "blob:QUJD".into();
    let blind = json!({ "compat": { "files": false } });
    let cases = [
        (file("application/zip", "odd"), json!({})),
        (local, json!({})),
        (file("image/png", "odd"), blind),
    ];
    for dialect in DIALECTS {
        for (file, changes) in cases.clone() {
            let sent = sent(dialect, changes, &[file]).to_string();
            assert!(sent.contains("here: odd") && !sent.contains("QUJD"), "{dialect}: {sent}");
        }
    }
}

#[test]
fn a_web_address_is_passed_on_where_the_provider_fetches_it() {
    let image = [json!({ "type": "file", "mediaType": "IMAGE/JPG", "url": "https://a.test/i" })];
    for dialect in DIALECTS {
        let sent = sent(dialect, json!({}), &image).to_string();
        assert_eq!(sent.contains(r#":"https://a.test/i""#), dialect != "bedrock", "{sent}");
    }
}

#[test]
fn bedrock_document_names_are_plain_and_unique() {
    let names = ["Q3  report_v2.final.pdf", "Q3 report v2 final.pdf", "報告.pdf"];
    let sent = sent("bedrock", json!({}), &names.map(|name| file("application/pdf", name)));
    let names = [0, 1, 2].map(|index| sent[index]["document"]["name"].clone());
    assert_eq!(names, ["Q3 report v2 final", "Q3 report v2 final (2)", "document"]);
}

#[test]
fn a_tools_image_goes_inside_its_result_or_after_all_results() {
    let shown = json!({ "text": "See", "files": [file("image/png", "a.png")] });
    let first = call("a", json!({ "toolMetadata": { "millrace": { "modelOutput": shown } } }));
    let messages = [user("Hi"), assistant(json!([first, call("b", json!({}))]))];
    for (dialect, model, pointer) in [
        ("openai-chat", "gpt-5", "/messages/4/content/1/image_url"),
        ("openai-responses", "gpt-5", "/input/3/output/1/image_url"),
        ("anthropic", "claude", "/messages/2/content/0/content/1/source"),
        ("gemini", "gemini-3-pro", "/contents/2/parts/0/functionResponse/parts/0/inlineData"),
        ("gemini", "gemini-2.5-pro", "/contents/2/parts/2/inlineData"),
        ("bedrock", "claude", "/messages/2/content/0/toolResult/content/1/image"),
        ("bedrock", "llama", "/messages/2/content/2/image"),
    ] {
        let body = body(dialect, json!({ "model": model }), &messages);
        assert!(
            body.pointer(pointer).is_some_and(|it| it.to_string().contains("QUJD")),
            "{body:#}"
        );
    }
}
